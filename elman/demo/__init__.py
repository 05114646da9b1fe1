"""One local Apache Kafka broker, with sample lanes."""
