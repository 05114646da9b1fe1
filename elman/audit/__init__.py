"""The record of every change: the journal of intents, the audit file, its copy in Kafka, and their reader."""
