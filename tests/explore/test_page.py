import html
import json
import re
import shutil
import subprocess

import pytest

import stillflow as tf
from stillflow import explore

# Runs after the page's own script, and leaves its answer in the document.
DRIVER = """<script type="module">
const all = (selector) => [...document.querySelectorAll(selector)];
const titles = (selector) => all(`${selector} > .box > title`).map((each) => each.textContent);
const box = (title) => all(".box").find((each) => each.textContent === title);
const fire = (element, type) => element.dispatchEvent(new MouseEvent(type, { bubbles: true }));
const panel = () => document.getElementById("panel").innerText;
function search(text) {
  const field = Object.assign(document.getElementById("search"), { value: text });
  field.dispatchEvent(new Event("input"));
  all("#panel button")[0].click();
}
const seen = {};
STEPS
document.body.replaceChildren(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
</script>"""


@pytest.fixture
def browse(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")

    def run(page, steps):
        (tmp_path / "page.html").write_text(page.html + DRIVER.replace("STEPS", steps), encoding="utf-8")
        options = "--headless --no-sandbox --disable-gpu --disable-background-networking --enable-logging=stderr"
        command = ["chromium", *options.split(), f"--user-data-dir={tmp_path}/profile", "--window-size=1200,800"]
        done = subprocess.run(
            [*command, "--dump-dom", (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=300
        )
        # Errors, and anything that the page's policy keeps it from loading, are logged.
        assert not [line for line in done.stderr.splitlines() if "CONSOLE" in line]
        return json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout, re.S)[1]))

    return run


def test_folding_tracing_and_searching(browse):
    x = tf.placeholder(tf.float32, [None, 8, 8, 1], "x")
    y = tf.layers.conv2d(x, 4, 3, activation=tf.nn.relu, name="conv")
    y = tf.layers.dense(tf.reshape(y, [-1, 144], "flat"), 2, name="head")
    tf.tanh(x, "aside")
    tf.train.GradientDescentOptimizer(0.1).minimize(y)
    graph_def = tf.get_default_graph().as_graph_def()
    odd = "<img src=x onerror=console.log(1)><!--<script>{{data}}"
    graph_def.node.add(name=odd, op="Mystery", input=["x"]).attr["</script>"].s = b"</script><b>"
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        page = explore.view()
    seen = browse(
        page,
        """
        seen.folded = titles(".item");
        seen.shapes = all(".edge text").map((each) => each.textContent);
        fire(box("flat"), "click");
        [seen.up, seen.down, seen.flat] = [titles(".up"), titles(".down"), panel()];
        fire(box("conv"), "dblclick");
        seen.opened = titles(".op");
        fire(box("conv").parentNode.querySelector(".handle"), "click");
        seen.closed = titles(".item");
        search("CONV/kernel:0");
        seen.kernel = [titles(".op"), panel()];
        search("MatMul_grad");
        seen.gradient = titles(".selected");
        search("<img");
        seen.odd = [panel(), all("img, b").length];
        """,
    )
    assert seen["folded"] == seen["closed"] == ["x", "conv", "flat", "head", "aside", odd]
    assert "?\u00d76\u00d76\u00d74" in seen["shapes"]
    assert (seen["up"], seen["down"]) == (["x", "conv"], ["head"])
    assert all(text in seen["flat"] for text in ("conv/Relu:0", "head/MatMul", "Tshape"))
    assert "conv/Conv2D" in seen["opened"] and "conv/Conv2D" in seen["kernel"][0] and "VariableV2" in seen["kernel"][1]
    assert "MatMul_grad" in seen["gradient"][0]
    assert odd in seen["odd"][0] and "</script><b>" in seen["odd"][0] and seen["odd"][1] == 0


def test_ten_thousand_nodes_without_scopes(browse):
    tensors = [tf.placeholder(tf.float32, [2])]
    for index in range(1, 10_000):
        tensors.append(tf.add(tensors[-1], tensors[index // 2], f"n{index}"))
    seen = browse(
        explore.view(),
        """
        seen.boxes = all(".item").length;
        search("n7777");
        [seen.selected, seen.up, seen.after] = [titles(".selected"), titles(".op.up"), all(".item").length];
        """,
    )
    assert 10 < seen["boxes"] < seen["after"] < 300
    assert seen["selected"] == ["n7777"] and "n7776" in seen["up"] and "n7778" not in seen["up"]


def test_a_notebook_gets_the_page_in_a_sandbox():
    page = explore.view(tf.constant(1.0))
    source = re.fullmatch(
        r'<div><iframe sandbox="allow-scripts" [^<>]*srcdoc="([^"]*)"></iframe></div>', page._repr_html_()
    )
    assert html.unescape(source[1]) == page.html
