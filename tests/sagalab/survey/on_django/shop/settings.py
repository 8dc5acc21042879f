import os
from urllib.parse import urlsplit

SECRET_KEY = "only for tests"
INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
USE_TZ = True
CELERY_TASK_ALWAYS_EAGER = True
CELERY_TASK_EAGER_PROPAGATES = True
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}

if (server := urlsplit(os.environ.get("SAGALAB_TEST_POSTGRES", ""))).port:
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": "survey",
        "HOST": "127.0.0.1",
        "PORT": server.port,
        "USER": server.username,
        "PASSWORD": server.password,
    }
