"""From a message to the memories in its prompt. `pipeline.py` lists the steps."""
