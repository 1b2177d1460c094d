"""Reports that join runs, series and analysis."""
