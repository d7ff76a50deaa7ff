"""What the host holds in place of its FAISS object, and the embedding models behind that."""
