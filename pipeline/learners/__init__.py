"""The kinds of learner. The kind is chosen here, once, and nothing outside asks for it."""

from ...configs.settings import Settings
from ..networks.features import FeatureCache
from ..task import Plan
from .analytic import AnalyticLearner
from .protocol import Learner


def choose_learner(settings: Settings, plan: Plan | None = None, cache: FeatureCache | None = None) -> Learner:
    arguments = settings, plan or Plan(), cache or FeatureCache()
    method = settings.method
    if not method.analytic:
        from .gradient import GradientLearner  # these start Keras, which the others can do without

        return GradientLearner(*arguments)
    if method.trains or settings.head.adapt_epochs:
        from .moving import AdaptingLearner, CarryingLearner

        return CarryingLearner(*arguments) if method.trains else AdaptingLearner(*arguments)
    if settings.network.base_model:
        from .on_base import ExtendingLearner, GatingLearner

        return GatingLearner(*arguments) if settings.network.extension == "gate" else ExtendingLearner(*arguments)
    return AnalyticLearner(*arguments)
