import runpy
from pathlib import Path


def test_the_page_counts_what_works():
    page = runpy.run_path(str(Path(__file__).parents[2] / "tools/write_coverage.py"))["page"]()
    assert "| `tf.logging` | 20 | 20 | 100% |" in page
    assert "| TPUs | " in page
