"""The host's own files: writing them as a checkpoint, and reading what others wrote."""
