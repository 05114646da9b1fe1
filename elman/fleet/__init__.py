"""What nodes share through Kafka: memory of topics, exemptions, node list, lease."""
