"""Loss terms, heads and backbones, by name. Built-in terms register themselves as a user's do."""

import hashlib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from .. import GrowheadError

Function = Callable[..., Any]
Registered = TypeVar("Registered", bound=Function)

BUILT_IN_HEADS = ("nearest_mean", "gaussian", "fecam", "ranpac")
BUILT_IN_BACKBONES = ("resnet18", "resnet18_cifar", "plain6", "small")
# The words of --method that are not terms.
OTHER_WORDS = (
    "naive",
    "fine_tuning",
    "joint",
    "feature_extraction",
    "duplicate",
    "analytic",
    "lwf",
    "rehearsal",
    "dgr",
)

# A built-in term is a file in this package. It is imported only for training, because it needs Keras.
_TERM_PACKAGE = "growhead.pipeline.terms"
BUILT_IN_TERMS = sorted(path.stem for path in Path(__file__).parents[1].glob("pipeline/terms/[!_]*.py"))


@dataclass(frozen=True)
class Term:
    """One part of a training method. `register_term` describes the fields."""

    loss: Function
    weight: float = 1.0
    penalty: bool = False
    state: Sequence[str] = ()
    arrays: Mapping[str, Any] = field(default_factory=dict)
    after_step: Function | None = None
    after_task: Function | None = None


TERMS: dict[str, Term] = {}
HEADS: dict[str, Function] = {}
BACKBONES: dict[str, Function] = {}
_OWN_TERMS: dict[str, Term] = {}


def _check_name(name: str, taken: Sequence[str] = ()) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise GrowheadError(f"Expected a name of lower-case letters, digits and _; received {name!r}.")
    if name in taken:
        raise GrowheadError(f"{name!r} is built in, and cannot be replaced. Choose another name.")


def register_term(
    name: str,
    *,
    weight: float = 1.0,
    penalty: bool = False,
    state: Sequence[str] = (),
    arrays: Mapping[str, Any] | None = None,
    after_step: Function | None = None,
    after_task: Function | None = None,
) -> Callable[[Registered], Registered]:
    """Decorates `loss(batch) -> scalar`, for use as `--method=predkd+NAME`.

    Args:
        name: The word in `--method`. The term also gets the flag `--NAME_weight`.
        weight: That flag's default.
        penalty: Whether the loss reads only weights and state. It is then computed without the teacher.
        state: Names of the state that the term keeps. Each is a list with one array for each weight, at first 0.
        arrays: More state, of any fixed shape: the first value of each, by name.
        after_step: `function(step) -> dict`, with the state that changes after each training step.
        after_task: `function(task) -> dict`, with the state that changes when a task ends.

    Returns:
        A decorator that leaves the function as it is.

    Example:
        >>> @growhead.register_term("logit_match", weight=0.1)
        ... def logit_match(batch):
        ...     return keras.ops.mean(batch.absent * (batch.logits - batch.teacher_logits) ** 2)
    """
    _check_name(name, OTHER_WORDS)
    for state_name in [*state, *(arrays or {})]:
        _check_name(state_name)

    def register(loss: Registered) -> Registered:
        table = _OWN_TERMS if loss.__module__ == f"{_TERM_PACKAGE}.{name}" else TERMS
        table[name] = Term(loss, weight, penalty, tuple(state), dict(arrays or {}), after_step, after_task)
        return loss

    return register


def _registrar(table: dict[str, Function], name: str) -> Callable[[Registered], Registered]:
    def register(function: Registered) -> Registered:
        table[name] = function
        return function

    return register


def register_head(name: str) -> Callable[[Registered], Registered]:
    """Decorates `head(statistics) -> (kernel, bias)`, for use as `--head=NAME`.

    Args:
        name: The value of `--head`.

    Returns:
        A decorator that leaves the function as it is.

    Example:
        >>> @growhead.register_head("dot_product")
        ... def dot_product(statistics):
        ...     return statistics.means.T, 0 * statistics.counts
    """
    _check_name(name, BUILT_IN_HEADS)
    return _registrar(HEADS, name)


def register_backbone(name: str) -> Callable[[Registered], Registered]:
    """Decorates `backbone(image_size) -> keras.Model`, for use as `--backbone=NAME`.

    Args:
        name: The value of `--backbone`.

    Returns:
        A decorator that leaves the function as it is.

    Example:
        >>> @growhead.register_backbone("pixels")
        ... def pixels(image_size):
        ...     return keras.Sequential([keras.Input((image_size, image_size, 3)), keras.layers.Flatten()])
    """
    _check_name(name, (*BUILT_IN_BACKBONES, "auto"))
    return _registrar(BACKBONES, name)


def term_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN_TERMS, *TERMS]))


def find_term(name: str) -> Term:
    """A user's term comes before a built-in one of the same name."""
    if name in TERMS:
        return TERMS[name]
    import_module(f"{_TERM_PACKAGE}.{name}")
    return _OWN_TERMS[name]


def _source_code(function: Function) -> bytes:
    """Its whole file, since it may call or read anything there. A notebook's function has no file."""
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or type(function).__call__.__code__
    if Path(code.co_filename).is_file():
        return Path(code.co_filename).read_bytes()
    literals = [value for value in code.co_consts if not inspect.iscode(value)]
    return code.co_code + repr(literals).encode()


def plugin_digest(terms: Sequence[str], head: str, backbone: str) -> str:
    """Of the user's code behind these names. It is empty if they are all built in."""
    functions = [HEADS.get(head), BACKBONES.get(backbone)]
    for term in [TERMS[name] for name in terms if name in TERMS]:
        functions += [term.loss, term.after_step, term.after_task]
    sources = [_source_code(function) for function in functions if function and not isinstance(function, _GivenModel)]
    return hashlib.sha256(b"".join(sources)).hexdigest() if sources else ""


@dataclass(frozen=True)
class _GivenModel:
    model: Any

    def __call__(self, image_size: int) -> Any:
        return self.model


def is_given_model(name: str) -> bool:
    """Whether `name` stands for a Keras model that was passed in Python."""
    return isinstance(BACKBONES.get(name), _GivenModel)


def name_model(model: Any) -> str:
    """Registers a Keras model given as `backbone` or `base_model`, under a name that follows from its weights."""
    weights = b"".join(weight.tobytes() for weight in model.get_weights())
    name = f"model_{hashlib.sha256(weights).hexdigest()[:12]}"
    BACKBONES[name] = _GivenModel(model)
    return name
