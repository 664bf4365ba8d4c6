import argparse
import doctest
import importlib
import re
from pathlib import Path

import pytest

from stillflow.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def test_the_guide_s_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", (DOCS / "graphs.md").read_text(), re.S))
    test = doctest.DocTestParser().get_doctest(examples, {}, "graphs.md", "graphs.md", 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted > 20 and not result.failed


@pytest.mark.parametrize("command", main._COMMANDS)
def test_every_option_is_documented(command):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"stillflow.cli.{command}").add_arguments(parser)
    text = (DOCS / "command-line.md").read_text()
    assert f"## `stillflow {command}`" in text
    assert [option for option in re.findall(r"--[\w-]+", parser.format_help()) if f"`{option}" not in text] == []
