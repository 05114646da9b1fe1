"""The readers of files, variables and flags. They yield each setting as text, with its origin."""
