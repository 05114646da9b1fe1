"""The nodes that share a cluster: their election, its lease, and the list of nodes."""
