"""From a text to a stored memory, and back out. `pipeline.py` lists the steps."""
