"""Embedding models: shared between stores, behind the guards, and kept within their limits."""
