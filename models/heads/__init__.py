"""From features to class scores, solved from class statistics. They need NumPy and SciPy only."""
