"""One module of routes for each page."""
