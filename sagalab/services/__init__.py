"""All that an app touches but its databases and Celery: a fault point, or named as unseen."""
