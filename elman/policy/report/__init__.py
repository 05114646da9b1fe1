"""Decides what a report on retention may say: what was watched, and whether a topic passes."""
