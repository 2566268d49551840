"""Getting a network into a stage, and running it there. Keras is started only where it is needed."""
