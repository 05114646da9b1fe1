"""The places where elman keeps data: the state folder and its own Kafka topics."""
