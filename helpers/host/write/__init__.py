"""Writes inside the host: its `Memory`, its memorize jobs and its consolidation."""
