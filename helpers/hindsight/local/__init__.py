"""A Hindsight server on this machine, installed and started on request."""
