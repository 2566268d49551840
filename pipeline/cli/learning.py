"""`learn`, and what it prints."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from ...configs.commands import Learning, Printing
from ...configs.flags import Given
from ..console import counted, listing, percent, table
from .printing import mention_unused_gpu, path_of, print_classes, print_json, print_old_images, print_text

if TYPE_CHECKING:
    from ..learning import LearnResult

MOST_SUSPECTS, MOST_CONFUSIONS = 10, 5


def _print_held_out(result: "LearnResult") -> None:
    rows = [
        [name, "new" if name in result.added else "known", count, percent(result.held_out.get(name))]
        for name, count in result.photos.items()
    ]
    measure = "average precision" if result.multi_label else "accuracy"
    print(table(["Class", "", "photos", f"held-out {measure} (%)"], rows, text_columns=2), end="\n\n")
    if untold := [name for name in result.photos if result.held_out.get(name) is None]:
        print_text(
            f"No held-out figure for {listing(untold)}: too few of the photos are independent. "
            "Frames of one video, or copies of one photo, count as one, with those learned before.\n"
        )


def _print_doubts(result: "LearnResult") -> None:
    for confusion in result.confusions[:MOST_CONFUSIONS]:
        print_text(f"Confused: {confusion.share:.0%} of {confusion.label!r} is taken for {confusion.taken_for!r}.")
    if result.confusions:
        print()
    if not result.suspects:
        return
    rows = [[suspect.path, suspect.label, suspect.likely] for suspect in result.suspects[:MOST_SUSPECTS]]
    print(table(["Check before you delete the photos", "filed as", "looks like"], rows, text_columns=3))
    if len(result.suspects) > MOST_SUSPECTS:
        print(f"These are the likeliest mistakes of {len(result.suspects)}. --json lists them all.")
    print()


def _print_forgetting(result: "LearnResult") -> None:
    from ..guard import comparison_table

    if result.test_after:
        print(comparison_table(result.test_before, result.test_after), end="\n\n")
    accounted = {*result.added, *result.test_before}
    untested = [name for name in result.classes if name not in accounted]
    if untested and not result.test_before:
        print("Forgetting was not measured: that needs --test with photos of the old classes.")
    elif untested:
        print_text(f"Forgetting was not measured for {listing(untested)}: --test has no photos of them.")


def _why_unchanged(result: "LearnResult", photos: str | None) -> str:
    if result.waiting:
        return f"{counted(sum(result.waiting.values()), 'new photo')} must wait for more"
    return "these photos were already learned" if photos else "the model exists"


def learn(given: Given, model: str, photos: str | None = None) -> None:
    from ..learning import learn_photos

    mention_unused_gpu()
    result = learn_photos(path_of(model), photos, given)
    if Printing.pick(given).json:
        return print_json(asdict(result))
    if not result.photos and result.added:
        return print_classes(model, result.classes)
    if not result.photos:
        return print(f"Nothing changed: {_why_unchanged(result, photos)}.")
    _print_held_out(result)
    _print_doubts(result)
    _print_forgetting(result)
    print_old_images(result.old_images)
    if Learning.pick(given).dry_run:
        return print("Nothing was saved, because of --dry_run.")
    print(f"Saved as update {result.update}.")
    return print_classes(model, result.classes)
