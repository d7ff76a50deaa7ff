"""A folder of snapshots, and what a store needs of it. `store/backup/` takes and restores them."""
