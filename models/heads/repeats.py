"""Near-copies across updates, found from summaries alone.

A near-copy of an earlier photo lies almost in the span of the earlier photos. So later photos repeat earlier ones if
they lie much closer to that span than one of the earlier photos would lie to the span of the others.
"""

from collections.abc import Sequence

import numpy as np

from .summaries import ClassSummary, joined, principal_rows

# Ordinary photos have some chance neighbours. Only a class with fewer independent photos than this has near-copies.
ORDINARY_SHARE = 0.65
# The squared distance to the span, over that of a new photo, at which none and at which all are repeats.
NO_REPEATS, ALL_REPEATS = 0.8, 0.45
FEWEST_GROUPS = 3


def _unless_ordinary(groups: float, summaries: Sequence[ClassSummary]) -> int:
    photos = sum(summary.count for summary in summaries)
    return photos if groups > ORDINARY_SHARE * photos else round(groups)


def repeated_share(earlier: Sequence[ClassSummary], later: Sequence[ClassSummary]) -> float:
    """Of the later photos of one class, those that are near-copies of the earlier ones. It is a rough estimate."""
    photos, later_photos = (sum(summary.count for summary in part) for part in (earlier, later))
    groups = _unless_ordinary(sum(summary.independent for summary in earlier), earlier)
    if not FEWEST_GROUPS <= groups <= len(later[0].mean) / 2:  # with more, the span leaves too little out
        return 0.0
    (mean, factor), (later_mean, later_factor) = joined(earlier), joined(later)
    directions = principal_rows(factor, groups - 1)
    squares = np.maximum(np.square(directions).sum(1), 1e-12)
    within_groups = (np.square(factor).sum() - squares.sum()) / photos
    between_groups = groups / photos * groups / np.sum(1 / squares)
    deviations = np.vstack([later_factor, (later_mean - mean) * np.sqrt(later_photos)])
    outside_span = np.square(deviations).sum() - np.sum(np.square(deviations @ directions.T) / squares)
    ratio = outside_span / later_photos / max(within_groups + between_groups, 1e-12)
    return float(np.clip((NO_REPEATS - ratio) / (NO_REPEATS - ALL_REPEATS), 0, 1))


def _groups(summaries: Sequence[ClassSummary]) -> float:
    """It compares halves, and looks within them only if they repeat each other."""
    middle = (len(summaries) + 1) // 2
    earlier, later = summaries[:middle], summaries[middle:]
    share = repeated_share(earlier, later) if later else 0.0
    if not share:
        return sum(summary.independent for summary in summaries)
    return _groups(earlier) + (1 - share) * _groups(later)


def independent_photos(summaries: Sequence[ClassSummary]) -> int:
    """Of one class, with each group of near-copies as one."""
    return _unless_ordinary(_groups(summaries), summaries)
