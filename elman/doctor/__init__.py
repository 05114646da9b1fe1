"""The checks of `elman doctor`. They change nothing."""
