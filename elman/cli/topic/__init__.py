"""`elman topic` and `elman lane`."""
