"""Training, and the Celery workers that run it."""
