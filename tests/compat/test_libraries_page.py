import runpy
from pathlib import Path


def test_the_page_is_up_to_date():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/write_libraries_page.py"))
    assert tool["page"]() == tool["TARGET"].read_text(), "Run python tools/write_libraries_page.py."
