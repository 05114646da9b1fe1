"""Judges what a retention is for: nothing expires unread, no disk fills, nothing stays too long."""
