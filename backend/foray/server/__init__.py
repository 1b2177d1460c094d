"""The server's application and its background work, built from all features."""
