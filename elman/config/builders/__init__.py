"""Turns the settings' texts into the policy, the connection and the other parts of a `Config`."""
