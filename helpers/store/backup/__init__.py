"""Taking snapshots of every store, and restoring them. Everything here blocks."""
