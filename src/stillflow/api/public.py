"""The public API, for the libraries that are written on top of it as a program would be: layers and contrib.

Names load as they are used, so a dense layer does not import convolutions, summaries or queues.
"""

from __future__ import annotations

from typing import Any

from stillflow.compat.namespaces import namespace

tf: Any = namespace("stillflow.compat.v1", "")
