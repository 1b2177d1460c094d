"""Values as people read and write them. Pages, commands and reports all spell them here."""
