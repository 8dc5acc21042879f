"""A real Kafka broker, and Debezium on Kafka Connect, with Java and no Docker."""
