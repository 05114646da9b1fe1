"""A cluster that lives in this process, for tests and demos."""
