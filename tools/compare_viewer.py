"""Checks in Chromium that the viewer's page says what `stillflow inspect --json` does, for each model in a folder.

Usage: python tools/compare_viewer.py FOLDER

Each entry of FOLDER is a model. One that holds a `case.json` names its `model` and its `tags` there.
"""

import contextlib
import io
import json
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from stillflow.cli.main import main as stillflow_main

MOST_TENSORS = 3
# Each list of the side panel by its title, with all its rows shown. A row is its name, its remark and its note.
READ_LISTS = """() => Object.fromEntries([...document.querySelectorAll("#panel details")].map((section) => {
  for (const more = section.querySelector(".more"); more && !more.hidden; ) more.click();
  const cells = (row) => [".name", ".remark", ".note"].map((part) => row.querySelector(part)?.textContent ?? "");
  return [section.dataset.title, [...section.querySelectorAll(".row")].map(cells)];
}))"""


def stillflow(*words):
    sys.argv = ["stillflow", *map(str, words)]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
        try:
            stillflow_main()
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(stop.code) from None
    return out.getvalue()


def value_text(facts):
    shape = facts["shape"]
    if not shape:
        return facts["dtype"] + ("" if shape is None else " scalar")
    text = "\N{MULTIPLICATION SIGN}".join("?" if extent is None else str(extent) for extent in shape)
    return f"{facts['dtype']} " + (f"({text})" if len(shape) == 1 else text)


def overview_pairs(lists, report):
    """What is compared, with the page's answer and that of `inspect`."""

    def tensors(listed):
        return [[each["name"], value_text(each)] for each in listed]

    inputs = lists.get("Inputs", [])
    yield "inputs", [row[:2] for row in inputs], tensors(report["inputs"])
    unneeded = [each["name"] for each in report["inputs"] if not each["required"] and "Default" not in each["op"]]
    yield "unneeded inputs", [name for name, _, note in inputs if "not needed" in note], unneeded
    outputs = lists.get("Outputs", lists.get("Likely outputs", []))
    yield "outputs", [row[:2] for row in outputs], tensors(report["outputs"])
    shown = {title.removeprefix("Signature "): rows for title, rows in lists.items() if title.startswith("Signature ")}
    yield "signatures", list(shown), list(report["signatures"])
    for name, signature in report["signatures"].items():
        expected = [
            [f"{side[:-1]}: {key}", f"{each['name']}  {value_text(each)}", not each.get("required", True)]
            for side in ("inputs", "outputs")
            for key, each in signature[side].items()
        ]
        yield f"signature {name}", [[*row[:2], "not needed" in row[2]] for row in shown.get(name, [])], expected
    if report["op_counts"]:
        counts = {name: int(count.replace(",", "")) for name, count, _ in lists["Op types"]}
        yield "op counts", counts, report["op_counts"]
    unsupported = {kind for _, kind, _ in lists.get("Stillflow cannot run", [])}
    yield "unsupported ops", sorted(unsupported), report["unsupported_ops"]


def tensor_pairs(lists, report):
    def names(*titles):
        return [row[0] for title in titles for row in lists.get(title, [])]

    feeds = sorted(each["name"] for each in report["required_feeds"])
    yield f"feeds of {report['name']}", sorted(names("Required feeds", "From input pipelines")), feeds
    yield f"variables of {report['name']}", names("Variables"), [each["name"] + ":0" for each in report["variables"]]


def differences(page, model, file):
    errors = []
    page.on("pageerror", errors.append)
    report = json.loads(stillflow("inspect", *model, "--json"))
    stillflow("view", *model, "--output", file)
    page.goto(file.as_uri())
    pairs = list(overview_pairs(page.evaluate(READ_LISTS), report))
    for output in report["outputs"][:MOST_TENSORS]:
        page.fill("#search", output["name"])
        page.press("#search", "Enter")
        of_tensor = json.loads(stillflow("inspect", *model, "--tensor", output["name"], "--json"))
        pairs += tensor_pairs(page.evaluate(READ_LISTS), of_tensor)
    page.click("#unfold")
    found = [f"{what}: the page has {shown}, inspect has {told}" for what, shown, told in pairs if shown != told]
    return found + [f"the page's script failed: {error}" for error in errors]


def model_words(entry):
    if not (entry / "case.json").is_file():
        return [entry]
    case = json.loads((entry / "case.json").read_text(encoding="utf-8"))
    return [entry / case["model"], *(["--tags", ",".join(case["tags"])] if case.get("tags") else [])]


def main(folder):
    entries, failures = sorted(Path(folder).iterdir()), 0
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for entry in entries:
            with browser.new_page() as page:
                try:
                    found = differences(page, model_words(entry), Path(scratch, "graph.html"))
                except RuntimeError as error:
                    found = [str(error)]
            failures += bool(found)
            print(f"{entry.name}: {'FAILED' if found else 'agrees'}", *found, sep="\n  ", flush=True)
    print(f"{len(entries) - failures} of {len(entries)} agree.")
    return 1 if failures or not entries else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
