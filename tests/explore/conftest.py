import sys
from types import SimpleNamespace

import pytest

from stillflow.cli.main import main


@pytest.fixture
def stillflow(monkeypatch, capsys, tmp_path):
    """Runs a command in the test's folder. An exception, which a user would see as a traceback, fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["stillflow", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(failure=stop.value.code, out=out, err=err)

    return run
