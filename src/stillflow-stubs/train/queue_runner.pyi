# Written by `python tools/write_stubs.py`.
from stillflow.api.train.queue_runners import (QueueRunner as QueueRunner, add_queue_runner as add_queue_runner,
    start_queue_runners as start_queue_runners)
