import runpy
from pathlib import Path

from stillflow.compat import catalogue

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/write_coverage.py"))


def test_the_page_counts_what_works():
    page = TOOL["page"]()
    assert "| `tf.logging` | 20 | 20 | 100% |" in page
    assert "| TPUs | " in page


def test_neither_stand_ins_nor_what_contrib_imports_count():
    spellings = catalogue.recorded().spellings
    names = ["contrib.quantization.add", "contrib.graph_editor.util.iteritems", "contrib.quantization.dequantize"]
    assert [TOOL["is_public"](name, spellings[name]) for name in names] == [False, False, True]
    assert [TOOL["works"](name) for name in ("train.Server", "train.Saver")] == [False, True]
