"""The door to Agent Zero."""
