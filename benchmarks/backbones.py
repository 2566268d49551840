"""Test accuracy of each quality on three fields. Prints the table of docs/photos.md.

python benchmarks/backbones.py DATA [--rows best fast]
"""

import numpy as np
from fields import FIELDS, opened, parser_for, percent
from growhead.configs.defaults import PRETRAINED_RESNET
from processes import heading, show

ROWS = {
    "best": {"quality": "best"},
    "fast": {"quality": "fast"},
    "best_float": {"quality": "best", "quantization": "none"},
    "fast_float": {"quality": "fast", "quantization": "none"},
    "resnet18": {"backbone": PRETRAINED_RESNET},
}
FEW_PHOTOS = 5

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    options = parser.parse_args()
    with opened(options) as bench:
        heading("Backbone", *FIELDS, "Mean", f"Mean with {FEW_PHOTOS} photos a class")
        for label in options.rows:
            with_all, with_few = [], []
            for field in FIELDS:
                train, test = bench.photos(field, "train"), bench.photos(field, "test")
                for found, photos in ((with_all, train), (with_few, train.where(train.ranks(0) < FEW_PHOTOS))):
                    bench.learn(photos, **ROWS[label])
                    found.append(bench.accuracy(test))
            show(label, *map(percent, [*with_all, np.mean(with_all), np.mean(with_few)]))
