"""Puts an edited configuration in force while the daemon runs."""
