"""Sources of extra examples for the training step. They keep or rebuild old images, so they run only when named.

Each has `keep`, which writes what it needs into a stage, and `open_source`, which draws examples from the parent.
"""

from . import coreset, generative, inversion

SOURCES = {"rehearsal": coreset, "dgr": generative, "deepinversion": inversion, "abd": inversion}
