"""The files that TensorBoard reads."""

from __future__ import annotations

import itertools
import os
import socket
import time

from stillflow.formats import damage

VERSION = "brain.Event:2"


def claim_file(folder: str, suffix: str, stem: str = "events") -> str:
    """A new, empty event file. One opened in the same second is never overwritten: this takes the next second."""
    with damage.os_errors(folder):
        os.makedirs(folder or ".", exist_ok=True)
        for second in itertools.count(int(time.time())):
            path = os.path.join(folder, f"{stem}.out.tfevents.{second:010d}.{socket.gethostname()}{suffix}")
            try:
                open(path, "xb").close()
                break
            except FileExistsError:
                continue
    return path
