"""Backbones and heads. Prediction needs no Keras, so nothing is imported here."""
