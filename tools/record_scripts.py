"""Records the script that TensorFlow 1.15.5 gives each Unicode code point. Run it with that TensorFlow's Python."""

import itertools
import textwrap
from pathlib import Path

import tensorflow as tf

TARGET = Path(__file__).parent.parent / "src/stillflow/ops/unicode_scripts.txt"
HEADER = (
    "# Written by tools/record_scripts.py. Runs of code points from 0 on, each as its length and ICU's script number."
)

scripts = tf.Session().run(tf.strings.unicode_script(tf.range(0x110000))).tolist()
runs = ("{}:{}".format(len(list(run)), script) for script, run in itertools.groupby(scripts))
TARGET.write_text("{}\n{}\n".format(HEADER, textwrap.fill(" ".join(runs), 120)))
