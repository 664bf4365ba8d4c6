"""`stillflow run`: runs a program as `python` would, with Stillflow as its TensorFlow."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
from types import TracebackType

from stillflow.compat.installation import install, repeat_in_spawned_children
from stillflow.compat.removed.importing import restore_old_names
from stillflow.core.origin import PACKAGE_FOLDER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "stillflow run [OPTION...] SCRIPT | -m MODULE [ARG...]"
    parser.add_argument(
        "--no-old-names", action="store_true", help="do not restore what NumPy, Python and others have removed"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="seed Python's and NumPy's generators, and each graph")
    parser.add_argument("--profile", action="store_true", help="report where the time went, and what was compiled")
    parser.add_argument(
        "--profile-output", metavar="FILE", help="profile, and record it in FILE (default: stillflow-profile.json)"
    )
    parser.add_argument(
        "--check-numerics", action="store_true", help="stop at the first op that makes a NaN or an infinity"
    )
    job = parser.add_argument_group("data-parallel training, for programs that use horovod.tensorflow")
    job.add_argument("--workers", type=int, metavar="N", help="start N workers here; with --rank, the size of the job")
    job.add_argument("--rank", type=int, help="be this one worker of a job (default: from its launcher)")
    job.add_argument("--local-rank", type=int, metavar="RANK", help="this worker's place on its machine, and its GPU")
    job.add_argument("--coordinator", metavar="HOST:PORT", help="where rank 0 listens (default: loopback)")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, and its arguments")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="a script to run, and its arguments")


def execute(options: argparse.Namespace) -> int | str:
    words = (options.module or []) + options.script
    if not words:
        return "stillflow run: name a script, or a module after -m."
    if not options.module and not os.path.exists(words[0]):
        return f"stillflow run: there is no file {words[0]!r}."
    if options.seed is not None and not 0 <= options.seed < 2**32:
        return "stillflow run: --seed takes a number from 0 to 2**32 - 1."
    if options.profile_output and not os.path.isdir(os.path.dirname(options.profile_output) or "."):
        return f"stillflow run: the folder of --profile-output {options.profile_output} does not exist."
    if {options.workers, options.rank, options.local_rank, options.coordinator} != {None}:
        from stillflow.cli import workers

        if (status := workers.start(options)) is not None:
            return status
    install()
    if not options.no_old_names:
        restore_old_names()
        repeat_in_spawned_children(restore_old_names)
    if options.seed is not None:
        from stillflow.cli.seeding import seed_everything
        from stillflow.engines.xla.membership import membership

        seed_everything(options.seed, membership(os.environ).rank)
    if options.profile or options.profile_output:
        from stillflow.cli.profile_report import profile_until_exit

        profile_until_exit(options.profile_output)
    if options.check_numerics:
        from stillflow.explore.numerics import check_every_op

        check_every_op()
        repeat_in_spawned_children(check_every_op)
    sys.argv = words
    sys.path[0] = os.getcwd() if options.module else os.path.dirname(os.path.realpath(words[0]))
    try:
        if options.module:
            runpy.run_module(words[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(words[0], run_name="__main__")
    except Exception as error:
        error.__traceback__ = _from_the_program(error.__traceback__)
        if error.__traceback__ is None and isinstance(error, ImportError | OSError):
            return f"stillflow run: {error}"
        # As Python does, so that exit handlers can tell that the program failed.
        sys.last_value = error
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


def _from_the_program(trace: TracebackType | None) -> TracebackType | None:
    """The traceback without the frames that launched the program."""
    while trace and trace.tb_frame.f_code.co_filename.startswith((PACKAGE_FOLDER, "<frozen runpy", runpy.__file__)):
        trace = trace.tb_next
    return trace
