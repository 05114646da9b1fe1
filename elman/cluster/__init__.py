"""Everything that talks to Kafka, and an in-memory stand-in that behaves alike."""
