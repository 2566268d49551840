"""Training a network by gradient descent. Importing this package starts Keras quietly, which takes seconds."""

from ..startup import start_keras

start_keras("Training")
