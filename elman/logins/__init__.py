"""The ways to log in to Kafka, and the files of other Kafka clients that hold logins and certificates."""
