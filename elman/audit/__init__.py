"""The record of every change: the journal of intents, the file, and its copy in Kafka."""
