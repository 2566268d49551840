"""Stages, the commands built on them, and what they read and write."""
