"""Celery tasks, the child process that does their work, and the recording of its results."""
