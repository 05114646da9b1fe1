"""The admin API, the health and metrics probes, and the web console."""
