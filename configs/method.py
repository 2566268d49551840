"""`--method`: a sum of words, such as predkd+l2."""

from dataclasses import dataclass
from typing import Self

from .. import GrowheadError
from . import registry
from .options import checked, suggest

STANDALONE = ("naive", "joint", "feature_extraction", "duplicate")
# The baselines that replay examples, and what each does with earlier tasks' images.
REPLAY = {
    "rehearsal": "keeps training images",
    "dgr": "generates images like the old ones",
    "deepinversion": "rebuilds images from the network",
    "abd": "rebuilds images from the network",
}
NEED_SOFTMAX = ("lwf", "dgr", "deepinversion", "abd")


def _place_in_sum(word: str) -> tuple[int, str]:
    return {"predkd": 0, "lwf": 0, "analytic": 2}.get(word, 1), word


@dataclass(frozen=True)
class Method:
    words: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Any spelling or order of the same words gives the same method."""
        spelled = checked("method", text, str).lower().replace("fine_tuning", "naive")
        words = {word.strip() for word in spelled.split("+")}
        return cls(tuple(sorted(words, key=_place_in_sum)))

    def __str__(self) -> str:
        return "+".join(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self.words

    @property
    def terms(self) -> tuple[str, ...]:
        """The loss terms that work against forgetting."""
        words = ["predkd" if word == "lwf" else word for word in self.words]
        return tuple(dict.fromkeys(word for word in words if word not in registry.OTHER_WORDS))

    @property
    def analytic(self) -> bool:
        """Whether a closed-form head gives the answers."""
        return "analytic" in self

    @property
    def trains(self) -> bool:
        """Whether every task trains the network."""
        return self.words != ("analytic",)

    @property
    def needs_softmax(self) -> bool:
        return any(word in self for word in NEED_SOFTMAX)

    @property
    def replay(self) -> str:
        return next((word for word in self.words if word in REPLAY), "")

    @property
    def rereads_old_images(self) -> bool:
        return "joint" in self

    @property
    def old_images(self) -> str:
        """What it does with earlier tasks' images. It is empty for the methods that are free of rehearsal."""
        return "reads all earlier images again" if self.rereads_old_images else REPLAY.get(self.replay, "")

    def check(self) -> None:
        """Separate from `parse`, because a stored model opens without the code that extended it."""
        known = [*registry.term_names(), *registry.OTHER_WORDS]
        for word in self.words:
            if word not in known:
                raise GrowheadError(f"--method: expected {', '.join(known)}; received {word!r}.{suggest(word, known)}")
            if word in STANDALONE and len(self.words) > 1:
                raise GrowheadError(f"--method: {word} stands alone; received {str(self)!r}.")
        if len(REPLAY.keys() & self.words) > 1:
            raise GrowheadError("--method: name one source of replayed images at most.")
