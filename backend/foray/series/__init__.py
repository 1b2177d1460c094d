"""Episodes and metrics: write, read, reduce."""
