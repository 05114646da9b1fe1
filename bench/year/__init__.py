"""A simulated year of floods and consumer outages on one disk, on virtual time."""
