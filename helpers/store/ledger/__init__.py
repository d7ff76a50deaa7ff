"""The SQLite ledger, and a store that is loaded from it."""
