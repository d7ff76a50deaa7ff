"""Giving memories their vectors in the background."""
