"""Results for people: tables, plots, TensorBoard and the HTML reports."""

from collections.abc import Sequence
from pathlib import Path

from ... import GrowheadError
from ..data.inputs import LabelledPhotos, as_examples
from ..startup import require_packages
from ..store import layout


def write_report(sources: Sequence[Path], folder: Path, photos: LabelledPhotos | None) -> Path:
    require_packages("A report", "matplotlib")
    if photos is not None:
        from .model_report import report_model

        if len(sources) != 1:
            raise GrowheadError("With --photos, a report is on one MODEL.")
        return report_model(sources[0], as_examples(photos, purpose="test"), folder)
    for source in sources:
        if layout.holds_model(source) and not (source / layout.RESULTS).exists():
            raise GrowheadError(f"{source} is a model. A report on it needs test photos: --photos=FOLDER.")
    from .report import report_runs

    return report_runs(sources, folder)
