"""Answering with a finished model. Nothing here trains."""
