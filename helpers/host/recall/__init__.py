"""Recall inside the host: its two extensions, and the searches of its `Memory`."""
