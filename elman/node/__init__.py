"""One running elman: its sweep loop, its role in the group, its reloads and its metrics."""
