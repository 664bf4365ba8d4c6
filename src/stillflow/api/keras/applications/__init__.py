"""The image classifiers of `keras.applications`, with the layers, names and order that their weight files expect."""
