# The shop without the course. One image runs the web server, the workers, beat and migrations.
FROM python:3.11.14-slim-bookworm

ENV PYTHONUNBUFFERED=1 PYTHONPATH=/srv/shop
COPY deploy/requirements.txt /srv/shop/
# Only the forwarder needs a Kafka client: see docs/kafka.md.
ARG KAFKA_CLIENT=""
RUN pip install --no-cache-dir --requirement /srv/shop/requirements.txt $KAFKA_CLIENT

COPY steps /srv/shop/steps
COPY tasks /srv/shop/tasks
COPY app /srv/shop/app
RUN python -m compileall -q /srv/shop && useradd --create-home --uid 10001 shop

# The code is read-only to this user.
USER 10001
WORKDIR /home/shop
EXPOSE 8000
CMD ["gunicorn", "--bind=0.0.0.0:8000", "--workers=2", "--threads=8", "--no-control-socket", "app:create_app()"]
