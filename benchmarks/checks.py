"""How well a model knows what it does not know. Prints the tables of docs/checks.md.

python benchmarks/checks.py DATA [--tables unknowns held_out wrong_labels growing] [--qualities best fast]
"""

import io
from dataclasses import replace

import numpy as np
from fields import FIELDS, IMAGENET, Bench, opened, parser_for, percent
from growhead import metrics
from growhead.pipeline.data.examples import Examples
from growhead.pipeline.data.sources import InMemory
from PIL import Image, ImageEnhance
from processes import heading, show
from sklearn.metrics import roc_auc_score

SEEDS = (0, 1, 2)
STRICT_RATE = 0.1
COPIES, COPIED_PHOTOS, FEWEST_COPIED = 3, 300, 5
WRONG_SHARE, REVIEWED_SHARE = 0.05, 0.1


def unknowns(bench: Bench, qualities: list[str]) -> None:
    heading(
        "Model", "Its own test photos", "The other two fields", "ImageNet", "Unlearned classes: AUROC",
        f"With `--unknown_rate={STRICT_RATE}`: own, unlearned",
    )  # fmt: skip
    for quality in qualities:
        for field in FIELDS:
            train, test = bench.photos(field, "train"), bench.photos(field, "test")
            bench.learn(train, quality=quality)
            others = np.mean([bench.rejected(bench.photos(other, "test")) for other in FIELDS if other != field])
            by_default = [bench.rejected(test), others, bench.rejected(bench.photos(IMAGENET))]
            by_seed = []
            for seed in SEEDS:
                names = np.random.default_rng(seed).permutation(train.class_names).tolist()
                unlearned, learned = names[: len(names) // 3], names[len(names) // 3 :]
                bench.learn(train.relabel(learned), quality=quality)
                is_unlearned = np.isin(np.array(test.class_names)[test.labels], unlearned)
                area = roc_auc_score(is_unlearned, bench.outputs(test).distance[:, 0])
                by_seed.append(
                    [area, *(bench.rejected(test.relabel(part), STRICT_RATE) for part in (learned, unlearned))]
                )
            area, *strictly = np.mean(by_seed, axis=0)
            show(f"{field}, `{quality}`", *map(percent, [*by_default, area]), ", ".join(map(percent, strictly)))


def _altered(photo: Image.Image, random: np.random.Generator) -> InMemory:
    """As an augmented export has them: perhaps mirrored, a little turned, cropped and brighter or darker."""
    if random.random() < 0.5:
        photo = photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    margins = random.uniform(0, 0.1, 4) * [*photo.size, *photo.size]
    photo = photo.rotate(random.uniform(-10, 10), Image.Resampling.BILINEAR)
    photo = photo.crop((*margins[:2], *(photo.size - margins[2:])))
    content = io.BytesIO()
    ImageEnhance.Brightness(photo).enhance(random.uniform(0.8, 1.2)).save(content, "jpeg", quality=85)
    return InMemory(content.getvalue())


def _with_copies(examples: Examples) -> Examples:
    random = np.random.default_rng(0)
    few = examples.where(examples.ranks(0) < max(COPIED_PHOTOS // len(examples.class_names), FEWEST_COPIED))
    copies = [_altered(Image.open(path).convert("RGB"), random) for _ in range(COPIES) for path in few.sources]
    return Examples([*few.sources, *copies], np.tile(few.labels, COPIES + 1), few.class_names)


def _overall(result) -> float | None:
    told = {name: value for name, value in result.held_out.items() if value is not None}
    return float(np.average(list(told.values()), weights=[result.photos[name] for name in told])) if told else None


def held_out(bench: Bench, qualities: list[str]) -> None:
    heading(
        "Model", "Held out, test", "Calibration error", f"With {COPIES} altered copies of each photo: held out, test"
    )
    for quality in qualities:
        for field in FIELDS:
            train, test = bench.photos(field, "train"), bench.photos(field, "test")
            plain = [_overall(bench.learn(train, quality=quality)), bench.accuracy(test)]
            answers = bench.answers(test)
            error = metrics.expected_calibration_error(answers.confidence, answers.correct)
            copied = [_overall(bench.learn(_with_copies(train), quality=quality)), bench.accuracy(test)]
            show(
                f"{field}, `{quality}`", ", ".join(map(percent, plain)), f"{error:.3f}", ", ".join(map(percent, copied))
            )


def wrong_labels(bench: Bench, qualities: list[str]) -> None:
    heading("Wrong labels found", *FIELDS)
    for quality in qualities:
        cells = []
        for field in FIELDS:
            train, found = bench.photos(field, "train"), []
            for seed in SEEDS:
                random, labels = np.random.default_rng(seed), train.labels.copy()
                wrong = random.choice(len(train), round(WRONG_SHARE * len(train)), replace=False)
                classes = len(train.class_names)
                labels[wrong] = (labels[wrong] + random.integers(1, classes, len(wrong))) % classes
                suspects = bench.learn(replace(train, labels=labels), quality=quality).suspects
                found.append(
                    np.isin(wrong, [each.index for each in suspects[: round(REVIEWED_SHARE * len(train))]]).mean()
                )
            cells.append(percent(np.mean(found)))
        show(f"`{quality}`", *cells)


def growing(bench: Bench, qualities: list[str]) -> None:
    heading(
        "A folder that grows",
        "Held out, test: step 1",
        "Step 2",
        "Step 3",
        "Test answers unlike one `learn`'s",
        "Confidence gap",
    )
    for quality in qualities:
        for field in FIELDS:
            train, test = bench.photos(field, "train"), bench.photos(field, "test")
            bench.learn(train, quality=quality)
            once, steps = bench.answers(test), []
            for step in (1, 2, 3):
                so_far = train.where(train.ranks(0) < np.ceil(step / 3 * train.counts())[train.labels])
                result = bench.learn(so_far, more=step > 1, quality=quality, force=True)
                steps.append(f"{percent(_overall(result))}, {percent(bench.accuracy(test))}")
            grown = bench.answers(test)
            unlike = np.sum((once.best != grown.best) | (once.unknown != grown.unknown))
            show(f"{field}, `{quality}`", *steps, unlike, f"{np.abs(once.confidence - grown.confidence).mean():.3f}")


TABLES = {table.__name__: table for table in (unknowns, held_out, wrong_labels, growing)}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--qualities", nargs="+", default=["best"])
    options = parser.parse_args()
    with opened(options) as bench:
        for name in options.tables:
            TABLES[name](bench, options.qualities)
