"""Which settings go together, and which flags take effect under them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import GrowheadError
from . import registry
from .settings import HeadSettings, RetentionSettings, Settings, TrainingSettings
from .taps import fits_patches


class Requirement(NamedTuple):
    is_met: Callable[[Settings], object]
    description: str


def _trains_at_all(settings: Settings) -> bool:
    """feature_extraction trains only a backbone that starts from nothing, on the first task."""
    if "feature_extraction" in settings.method:
        return settings.network.backbone in registry.BUILT_IN_BACKBONES
    return settings.method.trains or settings.head.adapt_epochs > 0


def _trains_later_tasks(settings: Settings) -> bool:
    return settings.method.trains and "feature_extraction" not in settings.method


def _has_own_term(settings: Settings) -> bool:
    """A plug-in may read any setting."""
    return any(term in registry.TERMS for term in settings.method.terms)


def _distils_at_temperature(settings: Settings) -> bool:
    terms = settings.method.terms
    by_softmax = settings.training.loss == "softmax" and settings.retention.response_loss == "kd"
    return ("predkd" in terms and by_softmax) or "deepinversion" in terms or _has_own_term(settings)


def _samples_gradients(settings: Settings) -> bool:
    return bool({"ewc", "mas"} & set(settings.method.terms)) or _has_own_term(settings)


def _shapes_features(settings: Settings) -> bool:
    return settings.method.analytic and not settings.network.base_model


def _widens(settings: Settings) -> bool:
    return settings.task_heads and str(settings.method) in ("lwf", "predkd", "naive", "joint")


_CLOSED_FORM = Requirement(lambda settings: settings.method.analytic, "a --method with analytic")
_OWN_FEATURES = Requirement(_shapes_features, "a --method with analytic, and no --base_model")
_WIDENING = Requirement(_widens, "task heads, and --method=lwf, naive or joint")

REQUIREMENTS: dict[str, Requirement] = {
    **dict.fromkeys(TrainingSettings.names(), Requirement(_trains_at_all, "a --method that trains the network")),
    **dict.fromkeys(HeadSettings.names(), _OWN_FEATURES),
    **dict.fromkeys(RetentionSettings.names(), Requirement(_trains_later_tasks, "a --method that trains each task")),
    "epochs": Requirement(lambda s: s.method.trains and _trains_at_all(s), "a --method that trains each task"),
    "balance_over": Requirement(
        lambda s: _trains_at_all(s) and s.training.loss == "balanced_bce", "--loss=balanced_bce"
    ),
    "saved_model": Requirement(lambda s: s.method.trains, "a --method that trains. `growhead export` writes one"),
    "min_photos": _CLOSED_FORM,
    "projection_width": Requirement(lambda s: s.method.analytic and s.head.head == "ranpac", "--head=ranpac"),
    "shrinkage": Requirement(lambda s: s.method.analytic and s.head.head == "gaussian", "the gaussian head"),
    "adapt_epochs": Requirement(lambda s: _shapes_features(s) and not s.method.trains, "--method=analytic, alone"),
    "rotations": Requirement(lambda s: s.head.adapt_epochs, "--adapt_epochs"),
    "extension": Requirement(lambda s: s.network.base_model and not s.method.trains, "--base_model with analytic"),
    "quantization": Requirement(lambda s: not s.method.trains and not s.head.adapt_epochs, "a frozen backbone"),
    "temperature": Requirement(
        _distils_at_temperature, "softmax distillation: lwf, predkd with softmax, deepinversion"
    ),
    "featkd_layer": Requirement(lambda s: "featkd" in s.method or _has_own_term(s), "a --method with featkd"),
    "fisher_examples": Requirement(_samples_gradients, "a --method with ewc or mas"),
    "response_loss": Requirement(lambda s: s.task_heads and "predkd" in s.method.terms, "task heads and lwf"),
    "branch_layer": _WIDENING,
    "added_nodes": _WIDENING,
    "coreset_size": Requirement(lambda s: s.method.replay == "rehearsal", "a --method with rehearsal"),
    "generator_steps": Requirement(lambda s: s.method.replay not in ("", "rehearsal"), "dgr, deepinversion or abd"),
}
# These change what is built, so they are refused even from a recipe, unless they are at their defaults.
_STRUCTURAL = {"adapt_epochs": 0, "rotations": False, "branch_layer": "", "added_nodes": 0}
_STRUCTURAL_WITH_BASE = {"head": "gaussian", "features": "", "flips": False}


def _requirement(flag: str) -> Requirement | None:
    if flag.endswith("_weight"):
        term = flag.removesuffix("_weight")
        return Requirement(lambda settings: term in settings.method.terms, f"a --method with {term}")
    return REQUIREMENTS.get(flag)


def takes_effect(flag: str, settings: Settings) -> bool:
    requirement = _requirement(flag)
    return requirement is None or bool(requirement.is_met(settings))


def effective_flags(settings: Settings) -> dict[str, Any]:
    """Settings that agree in these learn the same."""
    return {flag: value for flag, value in settings.flags().items() if takes_effect(flag, settings)}


def can_merge(settings: Settings) -> bool:
    """Statistics add up, but only on a backbone that stays as it is."""
    return not settings.method.trains


def refuse_idle(given: Mapping[str, Any], runs: Sequence[Settings]) -> None:
    """Each of the `given` flags must take effect in at least one of the runs."""
    for flag in given:
        requirement = _requirement(flag)
        if requirement and not any(map(requirement.is_met, runs)):
            method = f"--method={runs[0].method}" if len(runs) == 1 else "these methods"
            raise GrowheadError(f"--{flag} has no effect with {method}. It needs {requirement.description}.")
    if "loss" in given and all(settings.training.loss != given["loss"] for settings in runs):
        raise GrowheadError(
            f"--loss={given['loss']} has no effect: task heads, lwf, dgr, deepinversion and abd always use softmax."
        )


def check(settings: Settings) -> None:
    """Separate from creation, because a stored model opens without the code that extended it."""
    method = settings.method
    method.check()
    heads = [*registry.BUILT_IN_HEADS, *registry.HEADS]
    if settings.head.head not in heads:
        raise GrowheadError(f"--head: expected one of {', '.join(heads)}; received {settings.head.head!r}.")
    if settings.task_heads and (method.analytic or method.replay):
        raise GrowheadError(f"Task heads are trained; {method} has one head.")
    if method.replay and method.analytic:
        raise GrowheadError("--method: replayed images would count twice in analytic's statistics.")
    if not settings.task_heads and ("feature_extraction" in method or "duplicate" in method):
        raise GrowheadError(f"--method={method} needs --task_heads (in learn, --task).")
    if "abd" in method and settings.retention.featkd_layer != "features":
        raise GrowheadError("--method=abd needs --featkd_layer=features.")
    if method.analytic and method.trains and fits_patches(settings.head.features):
        raise GrowheadError("--features: patches go with --method=analytic.")
    if method.analytic and method.trains and settings.network.base_model:
        raise GrowheadError(
            "A --base_model's classes have no statistics to carry. Use analytic alone, or leave it out."
        )
    defaults = _STRUCTURAL | (_STRUCTURAL_WITH_BASE if settings.network.base_model else {})
    flags = settings.flags()
    refuse_idle({flag: flags[flag] for flag, default in defaults.items() if flags[flag] != default}, [settings])
