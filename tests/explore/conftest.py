import os
import shutil
import sys
from importlib.util import find_spec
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


@pytest.fixture(scope="module")
def browser():
    if not os.environ.get("STILLFLOW_BROWSER_TESTS") and not (shutil.which("chromium") and find_spec("playwright")):
        pytest.skip("needs chromium and playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


class Viewer:
    """A page in the browser, used as a person would."""

    def __init__(self, page):
        self.page = page

    def go_to(self, name):
        self.page.fill("#search", name)
        self.page.press("#search", "Enter")

    def box(self, name):
        return self.page.locator(".item:not(.port)").filter(has=self.page.locator(f"xpath=*[text()='{name}']")).first

    def boxes(self, selector=""):
        return self.page.locator(f".item:not(.port){selector} > title").all_text_contents()

    def section(self, title):
        return self.page.locator(f'details[data-title="{title}"]')

    def names(self, title):
        return self.section(title).locator(".name").all_text_contents()

    def rows(self, title):
        return (
            self.section(title)
            .locator(".words")
            .evaluate_all("(rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent))")
        )

    def code(self, tab):
        self.section("Run it").get_by_role("button", name=tab, exact=True).click()
        return self.page.text_content("pre")


@pytest.fixture
def browse(browser, tmp_path):
    """Opens a page, or its file. An error of its script fails the test, and so does what its policy refuses to load."""
    pages, logged = [], []

    def open_page(drawn, **settings):
        path = tmp_path / (drawn if isinstance(drawn, str) else "page.html")
        if not isinstance(drawn, str):
            drawn.save(path)
        pages.append(page := browser.new_page(**{"viewport": {"width": 1280, "height": 900}, **settings}))
        page.on("pageerror", logged.append)
        page.on("console", logged.append)
        page.goto(path.as_uri())
        return Viewer(page)

    yield open_page
    for page in pages:
        page.close()
    assert not logged
