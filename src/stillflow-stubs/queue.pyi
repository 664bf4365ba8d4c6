# Written by `python tools/write_stubs.py`.
from stillflow.api.io.queues import (FIFOQueue as FIFOQueue, PaddingFIFOQueue as PaddingFIFOQueue,
    PriorityQueue as PriorityQueue, QueueBase as QueueBase, RandomShuffleQueue as RandomShuffleQueue)
