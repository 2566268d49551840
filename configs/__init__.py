"""Validated settings, their flags, and the recipes."""
