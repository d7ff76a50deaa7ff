"""Background work on every store of the process."""
