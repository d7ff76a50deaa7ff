"""Many chats under random faults, and a check of what was stored. docs/benchmarks/soak.md has the method."""
