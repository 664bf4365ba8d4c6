"""Python functions as Keras stores them in configs."""
