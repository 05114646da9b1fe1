"""Watches what a retention is for: it measures topics and disks, finds the risks, and changes no topic."""
