"""Checking, loading and rebuilding a store from whatever is in its folder."""
