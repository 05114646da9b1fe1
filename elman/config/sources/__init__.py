"""The readers of files, variables and flags. They return each setting as text, with its origin."""
