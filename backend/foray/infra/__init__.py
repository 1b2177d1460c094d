"""What the features stand on: the database, the artifact store, the broker and the log."""
