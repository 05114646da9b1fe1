"""One running elman: its current configuration, last sweep and metrics."""
