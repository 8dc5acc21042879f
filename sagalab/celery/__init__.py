"""What stands in for Celery's broker, workers and result backend."""
