"""The ledger store. It knows nothing of Agent Zero; start at `store.Store`."""
