"""Everything that talks to Kafka, and an in-memory stand-in that behaves alike.

`admin` is the contract, and `kafka` and `in_memory` implement it. `membership` and `probes` offer what only a
real cluster has. Nothing outside this package imports `requests`, `connection` or `protocol`.
"""
