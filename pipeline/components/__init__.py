"""The steps of a stage: examples, trainer, consolidator, evaluator, pusher."""
