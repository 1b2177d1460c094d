"""One reader per format. Each takes the files of one folder that it claims."""
