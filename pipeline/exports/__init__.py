"""Self-contained models for serving."""

from .. import compute  # starts Keras quietly
