# Written by `python tools/write_stubs.py`.
from stillflow.contrib.kmeans import (COSINE_DISTANCE as COSINE_DISTANCE,
    KMEANS_PLUS_PLUS_INIT as KMEANS_PLUS_PLUS_INIT, KMeans as KMeans, RANDOM_INIT as RANDOM_INIT,
    SQUARED_EUCLIDEAN_DISTANCE as SQUARED_EUCLIDEAN_DISTANCE)
from stillflow.contrib.kmeans_estimator import KMeansClustering as KMeansClustering
from typing import Any
def __getattr__(name: str) -> Any: ...
