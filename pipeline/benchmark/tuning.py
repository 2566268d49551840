"""The paper's protocol for loss weights: four tasks of ten classes, scored on validation images."""

from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

from ... import GrowheadError
from ...configs import flagfiles, registry
from ...configs.benchmark import Output
from ...configs.commands import Tuning, parse_numbers
from ...configs.defaults import TUNING_DEFAULTS
from ...configs.flags import Given
from ...configs.settings import Settings, weight_flag
from .. import cluster
from ..console import notice
from ..resolving import with_term_weights
from ..store import layout
from ..store.files import write_text
from .sweeps import run_all, seeds_of


@dataclass(frozen=True)
class Tuned:
    """What `tune` found."""

    accuracy: dict[str, dict[float, float]]  # final validation accuracy, by flag and weight
    best: dict[str, float]  # empty until every trial has finished


class _Trial(NamedTuple):
    method: str
    flag: str
    weight: float


def _trials(settings: Settings, tuning: Tuning) -> list[_Trial]:
    own = settings.method.terms
    terms = [term.strip() for term in tuning.terms.split(",")] if tuning.terms else own[-1:]
    known = registry.term_names()
    if not terms or not set(terms) <= set(known):
        raise GrowheadError(f"--terms: expected some of {', '.join(known)}; received {','.join(terms)!r}.")
    trials = []
    for term in terms:
        method = str(settings.method)
        if term not in own:
            method = f"{method}+{term}" if own else term
        usual = with_term_weights(settings.changed(method=method)).term_weights[term]
        for factor in parse_numbers("factors", tuning.factors, float):
            trials.append(_Trial(method, weight_flag(term), float(f"{usual * factor:.6g}")))
    return trials


def _best(accuracy: dict[str, dict[float, float]]) -> dict[str, float]:
    best = {flag: max(tried, key=tried.__getitem__) for flag, tried in accuracy.items()}
    for flag, tried in accuracy.items():
        if len(tried) > 1 and best[flag] in (min(tried), max(tried)):
            notice(f"The best --{flag} is at the edge of those tried. Run again with more --factors.")
    return best


@cluster.joined()
def tune(given: Given) -> Tuned:
    given = given.over(TUNING_DEFAULTS)
    if not given["validation"]:
        raise GrowheadError("--validation: tuning needs a share above 0, because it never scores test images.")
    if idle := {"methods", "row"} & given.deliberate.keys():
        raise GrowheadError(f"--{min(idle)} has no effect in tune. Use --method and --terms.")
    trials = _trials(Settings.from_flags(given), Tuning.pick(given))
    finished = run_all(given, [{"method": trial.method, trial.flag: trial.weight} for trial in trials])
    accuracy: dict[str, dict[float, float]] = {}
    for trial, runs in zip(trials, finished):
        if runs:
            accuracy.setdefault(trial.flag, {})[trial.weight] = mean(run["final_accuracy"] for run in runs)
    if len(finished[-1]) < len(seeds_of(given)):
        return Tuned(accuracy, {})
    best = _best(accuracy)
    write_text(Output.pick(given).folder / layout.TUNED, flagfiles.render(best))
    return Tuned(accuracy, best)
