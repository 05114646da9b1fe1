"""Turns the merged texts into the parts of a `Config`, and checks the keys against each other."""
