"""The backend that wraps the host's own FAISS memory."""
