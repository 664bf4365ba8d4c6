import subprocess
import sys

PROGRAM = """
import pickle, stillflow
stillflow.install()
import tensorflow as tf
assert pickle.loads(pickle.dumps(tf.keras.layers.Dense)) is tf.keras.layers.Dense
print(tf.keras.layers.GRUCell, type(tf.keras.Sequential()))
"""


def test_keras_classes_print_as_in_tensorflow():
    printed = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stdout
    assert printed.split("'")[1::2] == [
        "tensorflow.python.keras.layers.recurrent.GRUCell",
        "tensorflow.python.keras.engine.sequential.Sequential",
    ]
