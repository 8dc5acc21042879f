# The shop on PostgreSQL and Redis. It needs three secrets in .env: see docs/operations.md.
name: sagashop

x-shop: &shop
  build: .
  init: true
  restart: unless-stopped
  environment:
    # This is a demo: with no Stripe key, the sandbox confirms orders and takes no money.
    # Delete the next line before you sell anything.
    SAGASHOP_REFUSE_FALLBACKS: "false"
    # PostgreSQL has no certificate here. Only Compose's private network reaches it.
    SAGASHOP_ORDERS_DB_URL: postgresql://sagashop:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/orders?sslmode=disable
    SAGASHOP_INVENTORY_DB_URL: postgresql://sagashop:${POSTGRES_PASSWORD}@postgres:5432/inventory?sslmode=disable
    SAGASHOP_PAYMENTS_DB_URL: postgresql://sagashop:${POSTGRES_PASSWORD}@postgres:5432/payments?sslmode=disable
    SAGASHOP_SANDBOX_DB_URL: postgresql://sagashop:${POSTGRES_PASSWORD}@postgres:5432/sandbox?sslmode=disable
    SAGASHOP_BROKER_URL: redis://redis:6379/0
    SAGASHOP_KAFKA_SERVERS: ${KAFKA_SERVERS:-} # see the profile `kafka`
    SAGASHOP_SMTP_URL: smtp://mail:1025
    SAGASHOP_SECRET_KEY: ${SAGASHOP_SECRET_KEY:?set it in .env}
    SAGASHOP_OPS_TOKEN: ${SAGASHOP_OPS_TOKEN:?set it in .env}
    SAGASHOP_STRIPE_KEY: ${SAGASHOP_STRIPE_KEY:-}
    SAGASHOP_STRIPE_PUBLISHABLE_KEY: ${SAGASHOP_STRIPE_PUBLISHABLE_KEY:-}
    SAGASHOP_STRIPE_WEBHOOK_SECRET: ${SAGASHOP_STRIPE_WEBHOOK_SECRET:-}
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *shop
  stop_grace_period: 60s # to finish the task in hand

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 12

services:
  web:
    <<: *shop
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *often
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.urlopen("http://127.0.0.1:8000/healthz", timeout=4)

  orders:
    <<: *worker
    command: celery --app=app.worker worker --queues=orders --concurrency=2

  inventory:
    <<: *worker
    command: celery --app=app.worker worker --queues=inventory --concurrency=2

  payments:
    <<: *worker
    command: celery --app=app.worker worker --queues=payments --concurrency=4

  beat:
    <<: *shop
    command: celery --app=app.worker beat

  migrate:
    <<: *shop
    command: flask --app=app migrate
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:15.14-bookworm
    restart: unless-stopped
    # For the profile `kafka`: Debezium reads the log, and may hold back at most 4 GB of it.
    command: postgres -c wal_level=logical -c max_slot_wal_keep_size=4GB
    environment:
      POSTGRES_USER: sagashop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    configs:
      - { source: databases, target: /docker-entrypoint-initdb.d/databases.sql }
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      # Over TCP: while the image creates the databases, its server has only a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=sagashop]

  redis:
    image: redis:7.4.6-alpine
    restart: unless-stopped
    command: redis-server --appendonly yes
    volumes: ["redis:/data"]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, -p, "6379", ping]

  mail:
    image: axllent/mailpit:v1.27.0 # the image brings its own health check
    restart: unless-stopped
    ports: ["127.0.0.1:8025:8025"]

  traces:
    profiles: [traces] # with OTEL_EXPORTER_OTLP_ENDPOINT=http://traces:4318 in .env
    image: jaegertracing/jaeger:2.11.0
    ports: ["127.0.0.1:16686:16686"]

  # With COMPOSE_PROFILES=kafka and KAFKA_SERVERS=kafka:29092 in .env, these three take the
  # place of the outbox's relay: see docs/kafka.md.
  kafka:
    profiles: [kafka]
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:29092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  connect:
    profiles: [kafka]
    image: quay.io/debezium/connect:3.7.1.Final
    restart: unless-stopped
    entrypoint: /kafka/bin/connect-standalone.sh
    command: /etc/sagashop/connect.properties /etc/sagashop/outbox-connector.json
    volumes: ["./deploy/kafka:/etc/sagashop:ro", "connect:/kafka/data"]
    environment:
      ORDERS_DB_HOST: postgres
      ORDERS_DB_PORT: 5432
      ORDERS_DB_NAME: orders
      ORDERS_DB_USER: sagashop
      ORDERS_DB_PASSWORD: ${POSTGRES_PASSWORD}
    depends_on:
      migrate: { condition: service_completed_successfully }
      kafka: { condition: service_started }

  forwarder:
    <<: *shop
    profiles: [kafka]
    build: { context: ., args: { KAFKA_CLIENT: confluent-kafka==2.16.2 } }
    command: python -m app.forwarder

configs:
  databases:
    content: |
      CREATE DATABASE orders;
      CREATE DATABASE inventory;
      CREATE DATABASE payments;
      CREATE DATABASE sandbox;

volumes:
  postgres:
  redis:
  kafka:
  connect:
