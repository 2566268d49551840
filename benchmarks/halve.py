"""Deals the photos of class folders into two sets in turn: one to choose settings on, and one to test on.

python benchmarks/halve.py PHOTOS VALIDATION TEST
"""

import shutil
import sys
from itertools import cycle
from pathlib import Path

photos, *halves = map(Path, sys.argv[1:])
for photo, half in zip(sorted(photos.glob("*/*")), cycle(halves)):
    folder = half / photo.parent.name
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(photo, folder / photo.name)
