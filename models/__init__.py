"""Backbones and heads. The closed-form heads need NumPy only, so nothing is imported here."""
