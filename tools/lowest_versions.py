"""Prints pip constraints that hold each dependency at the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["xla"]:
    if floor := re.match(r"([\w.-]+)>=([\w.]+)[^;]*(;.*)?", requirement):
        print(floor.expand(r"\1==\2\3"))
