"""Guards that know nothing of the host or of a backend."""
