"""Results from other tools: one reader per format, each giving the same records."""
