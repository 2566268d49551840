"""Self-contained models for serving."""
