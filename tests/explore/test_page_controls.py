"""Getting about in the viewer: lists, copying, going back, small screens and notebooks."""

import json
import os
import subprocess
import sys
import time

import pytest

import stillflow as tf
from stillflow import explore


def chain():
    return tf.exp(tf.tanh(tf.placeholder(tf.float32, [2], "x"), "middle"), "y")


def offset_from_centre(page):
    drawing, canvas = (page.locator(each).bounding_box() for each in ("#world", "#canvas"))
    assert drawing["width"] > 50 and drawing["height"] > 100
    sides = ("x", "width"), ("y", "height")
    return max(abs(drawing[at] + drawing[size] / 2 - canvas[at] - canvas[size] / 2) for at, size in sides)


def test_text_from_a_model_stays_text(browse, tmp_path):
    graph_def = tf.placeholder(tf.float32, name="x").graph.as_graph_def()
    odd = '<img src=x onerror=console.log(1)><!--<script>{{data}}\\"\n$(id)\u202e'
    node = graph_def.node.add(name=odd, op="Mystery", input=["x"])
    node.attr["</script>"].s, node.attr["long"].s = b"</script><b>", "\u00e9".encode() * 400
    graph_def.node.add(name="y", op="Identity", input=[odd]).attr["T"].type = 1
    tf.train.write_graph(graph_def, tmp_path, "m.pb", False)
    viewer = browse(explore.view(tmp_path / "m.pb"))
    viewer.go_to("<img")
    assert (
        viewer.page.text_content("h2") == odd[:-7] + "\\x0a$(id)\\u202e" and not viewer.page.locator("img, b").count()
    )
    attrs = dict(viewer.rows("Attributes"))
    assert attrs["</script>"] == '"</script><b>"' and attrs["long"].endswith("... of 800 bytes")
    exec(viewer.code("Python").partition("model =")[0], variables := {})
    assert variables["fetches"] == [odd + ":0"] and not viewer.page.get_by_role("button", name="predict").count()


def test_ten_thousand_ops_and_their_lists(browse):
    tensors = [tf.placeholder(tf.float32, [2])]
    for index in range(1, 10_000):
        tensors.append(tf.add(tensors[-1], tensors[index // 2], f"n{index}"))
    viewer = browse(explore.view())
    viewer.go_to("n7777")
    assert viewer.boxes(".selected") == ["n7777"] and len(viewer.boxes()) < 300
    assert "n7776" in viewer.boxes(".up") and "n7778" in viewer.boxes(".down")
    viewer.page.fill("#search", "n77")
    viewer.page.get_by_text("Show 11 more").click()
    assert len(viewer.names("Found")) == 111


def test_copying_and_going_back(browse):
    viewer = browse(explore.view(chain().graph))
    page = viewer.page
    viewer.go_to("y")
    viewer.section("Inputs").get_by_text("middle:0").click()
    viewer.section("Inputs").get_by_title("Copy").click()
    page.press("#search", "ControlOrMeta+v")
    assert page.input_value("#search") == "x:0"
    page.click("#back")
    page.wait_for_selector("h2:text-is('y')")
    page.go_back()
    page.wait_for_selector("details[data-title=Found]")
    page.goto(page.url + "#middle")
    page.wait_for_selector("h2:text-is('middle')")


def test_a_phone(browse):
    page = browse(explore.view(chain().graph), viewport={"width": 375, "height": 700}, has_touch=True).page
    assert page.locator("#canvas").bounding_box()["width"] == 375 and offset_from_centre(page) < 20
    before, screen = page.locator("#world").bounding_box(), page.context.new_cdp_session(page)
    for kind, spread in [("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)]:
        fingers = [{"x": 187 + side * spread, "y": 200, "id": side + 1} for side in (-1, 1) if spread]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert page.locator("#world").bounding_box()["width"] == pytest.approx(2 * before["width"], rel=0.05)
    page.tap("#sheet")
    assert page.locator("#canvas").bounding_box()["height"] > 500


@pytest.fixture
def jupyterlab(tmp_path):
    """The address of a server on the loopback interface, with settings of its own, and its token."""
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"),
        *("--LabApp.news_url=", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"),
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    environment = os.environ | {name: str(tmp_path / "jupyter") for name in folders}
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            while not list(tmp_path.glob("jupyter/jpserver-*-open.html")):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            about = json.loads(next(tmp_path.glob("jupyter/jpserver-*.json")).read_text())
            yield about["url"], about["token"]
        finally:
            server.terminate()


def test_in_jupyterlab_the_graph_starts_centred(browser, jupyterlab, tmp_path):
    source = "import stillflow as tf\ntf.exp(tf.tanh(tf.placeholder('float32', name='x'), 'middle'))\ntf.explore.view()"
    cell = {"cell_type": "code", "id": "a", "source": source, "execution_count": None, "metadata": {}, "outputs": []}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    notebook = {"cells": [cell], "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}
    (tmp_path / "graph.ipynb").write_text(json.dumps(notebook))
    with browser.new_page(viewport={"width": 1300, "height": 1000}) as page:
        page.set_default_timeout(90_000)
        page.goto("{}lab/tree/graph.ipynb?token={}".format(*jupyterlab))
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")
        frame = page.frame_locator(".jp-OutputArea iframe")
        frame.locator(".item").first.wait_for()
        frame.locator("body").evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        assert offset_from_centre(frame) < 20
        assert page.get_attribute(".jp-OutputArea iframe", "sandbox") == "allow-scripts"
        frame.get_by_text("Tanh").first.click()
        frame.locator(".heading .copy").click()
        assert frame.locator(".copy.done").count() == 1
        frame.locator("#back").click()
        assert "Likely outputs" in frame.locator("#panel").inner_text()
