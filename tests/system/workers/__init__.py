"""Workers, which feed sinks from Kafka."""
