"""What the commands that take a model share: its options, and one clear message for each failure."""

from __future__ import annotations

import argparse
import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stillflow.core import errors
from stillflow.core.origin import printable

if TYPE_CHECKING:
    from stillflow.models.loading import Model


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a graph or Keras file, a SavedModel, a checkpoint prefix or a folder"
    )
    parser.add_argument("--tags", metavar="TAG,...", help="which graph of a SavedModel (default: serve)")
    add_custom_objects(parser)


def add_custom_objects(parser: argparse.ArgumentParser) -> None:
    """The option with which a user supplies the code that a Keras file needs."""
    parser.add_argument(
        "--custom-objects",
        metavar="FILE.py",
        help="your Python file, whose dictionary custom_objects has a Keras model's custom layers and Lambda functions",
    )


def _register_custom_objects(path: str) -> None:
    import runpy

    from stillflow.api.keras.serialization import get_custom_objects
    from stillflow.compat.installation import install

    install()
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    if not isinstance(objects := runpy.run_path(path).get("custom_objects"), dict):
        raise ValueError(f"{path} must define a dictionary, such as custom_objects = {{'MyLayer': MyLayer}}.")
    get_custom_objects().update(objects)


def add_loading(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--fetch", action="append", metavar="NAME", help="a tensor to compute (default: the outputs); repeatable"
    )
    parser.add_argument("--signature", metavar="KEY", help="which signature (default: serving_default)")
    parser.add_argument("--checkpoint", metavar="PREFIX", help="the weights, if they do not lie beside the graph")
    parser.add_argument(
        "--allow-files", action="store_true", help="let the model write files, and read outside its folder"
    )


def listed(options: list[str] | None) -> list[str] | None:
    """The names in a repeated option, each of which may list several."""
    return options and [name.strip() for option in options for name in option.split(",") if name.strip()]


def load(options: argparse.Namespace, inputs: list[str] | None) -> Model:
    from stillflow.models import loading

    settings = {name: getattr(options, name) for name in ("signature", "tags", "checkpoint", "allow_files")}
    model = loading.load(options.model, inputs, listed(options.fetch), **settings)
    if not model.outputs:
        raise ValueError(f"{model.file.path} has no obvious outputs; name them with --fetch.")
    return model


def check_output(output: str, *sources: str) -> None:
    """Fails before the work does, and never lets a result replace what it is made from."""
    if os.path.isdir(output):
        raise ValueError(f"--output {output} is a folder; name a file.")
    if not os.path.isdir(os.path.dirname(output) or "."):
        raise ValueError(f"The folder of --output {output} does not exist.")
    if os.path.exists(output) and any(os.path.exists(each) and os.path.samefile(output, each) for each in sources):
        raise ValueError(f"--output {output} is also an input; choose another name.")


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} GB"


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def command(name: str) -> Callable[[Callable[[argparse.Namespace], None]], Callable[[argparse.Namespace], Any]]:
    def decorate(execute: Callable[[argparse.Namespace], None]) -> Callable[[argparse.Namespace], Any]:
        @functools.wraps(execute)
        def guarded(options: argparse.Namespace) -> Any:
            try:
                if getattr(options, "custom_objects", None):
                    _register_custom_objects(options.custom_objects)
                execute(options)
                sys.stdout.flush()
            except KeyboardInterrupt:
                return 130
            except BrokenPipeError:
                # Python flushes once more at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return 141
            except (errors.OpError, OSError, ValueError, TypeError, KeyError, RuntimeError, MemoryError) as error:
                text = error.args[0] if isinstance(error, KeyError) else str(error) or type(error).__name__
                return f"stillflow {name}: " + " ".join(printable(line.strip()) for line in str(text).split("\n"))
            return 0

        return guarded

    return decorate
