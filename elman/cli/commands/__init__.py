"""One module for each top-level command, except those about topics."""
