"""Benchmarks: a data set taught task by task, and sweeps of such runs."""
