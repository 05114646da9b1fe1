"""What retention a topic should have. Pure: no I/O, no clock, no Kafka."""
