"""topics.yaml: reading it, applying it to the cluster, and exporting the cluster as one."""
