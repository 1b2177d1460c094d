"""What REST routes and pages share. It knows no feature."""
