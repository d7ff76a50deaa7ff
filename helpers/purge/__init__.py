"""A purge beyond its store's ledger: the other places that can hold a memory's text."""
