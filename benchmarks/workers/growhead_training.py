"""growhead's own stage function, with default settings."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

from growhead.configs.defaults import PRETRAINED_RESNET
from growhead.configs.settings import Settings
from growhead.pipeline.data.inputs import as_examples
from growhead.pipeline.learners import choose_learner
from growhead.pipeline.networks.features import FeatureCache
from growhead.pipeline.resolving import resolve
from growhead.pipeline.stage import learn_task
from growhead.pipeline.store.stages import Stage
from growhead.pipeline.task import Plan, Task
from job import BATCH, CLASSES, finish, images, job

speeds: list[float] = []
flags = {
    "method": "predkd+ewc" if job.ewc else "predkd",
    "backbone": PRETRAINED_RESNET if job.network == "pretrained" else job.network,
    "image_size": job.size,
    "epochs": job.runs + 1,
    "fisher_examples": 8,
    "precision": getattr(job, "precision", "auto"),
}
settings = resolve(Settings.from_flags(flags))
log = SimpleNamespace(scalars=lambda scalars, step: speeds.append(scalars["train/images_per_second"]))
learner = choose_learner(settings, Plan(for_users=False, classes=100, log=log))
with tempfile.TemporaryDirectory() as folder:
    stage = None
    for number, count in enumerate((BATCH, BATCH * job.steps)):
        task = Task(settings, as_examples(images(count, number * CLASSES)), stage, Path(folder, f"{number + 1}"))
        learn_task(learner, task, test=None, limits=None, cache=FeatureCache())
        stage = Stage.open(task.destination)
finish(speeds)
