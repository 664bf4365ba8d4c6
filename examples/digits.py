"""Trains a small convolutional network on scikit-learn's 8x8 images of handwritten digits.

An ordinary TensorFlow 1 script: `stillflow run examples/digits.py`.
"""

import argparse
import time

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

BATCH = 50
TEST_IMAGES = 397


def network(images, training):
    hidden = tf.layers.conv2d(images, 32, 3, padding="same", activation=tf.nn.relu)
    hidden = tf.layers.conv2d(hidden, 64, 3, padding="same", activation=tf.nn.relu)
    hidden = tf.layers.flatten(tf.layers.max_pooling2d(hidden, 2, 2))
    hidden = tf.layers.dropout(tf.layers.dense(hidden, 128, tf.nn.relu), 0.3, training=training)
    return tf.layers.dense(hidden, 10)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    epochs = parser.parse_args().epochs

    digits, random = load_digits(), np.random.RandomState(0)
    pixels = digits.images[..., None] / 16
    test, train = np.split(random.permutation(len(pixels)), [TEST_IMAGES])

    tf.set_random_seed(0)
    images = tf.placeholder(tf.float32, [None, 8, 8, 1], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")
    training = tf.placeholder_with_default(False, [], name="training")
    logits = network(images, training)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))
    step = tf.train.AdamOptimizer(1e-3).minimize(loss)

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for epoch in range(1, epochs + 1):
            start, losses = time.perf_counter(), []
            for batch in random.permutation(train).reshape(-1, BATCH):
                feeds = {images: pixels[batch], labels: digits.target[batch], training: True}
                losses.append(sess.run([loss, step], feeds)[0])
            each = (time.perf_counter() - start) / len(losses)
            print("epoch {:2}/{}  loss {:.4f}  {:5.1f} ms a step".format(epoch, epochs, np.mean(losses), each * 1e3))
        score = sess.run(accuracy, {images: pixels[test], labels: digits.target[test]})
        print("test accuracy {:.1%} on {} images".format(score, len(test)))


if __name__ == "__main__":
    main()
