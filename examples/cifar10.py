"""Trains a convolutional network on CIFAR-10: `stillflow run examples/cifar10.py FOLDER`.

FOLDER holds the data set's binary version: data_batch_1.bin to data_batch_5.bin, and test_batch.bin. The network is
evaluated with the moving averages of its weights.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

SIDE, CROP, CLASSES = 32, 24, 10
# A label byte, then the red, green and blue planes.
RECORD_BYTES = 1 + 3 * SIDE * SIDE


def read_images(folder, stem):
    files = sorted(
        path for path in folder.rglob("*") if path.name.lower().startswith(stem) and path.suffix.lower() == ".bin"
    )
    if not files:
        sys.exit("{} has no {}*.bin. It should hold the binary version of CIFAR-10.".format(folder, stem))
    records = []
    for path in files:
        content = np.fromfile(str(path), np.uint8)
        if not content.size or content.size % RECORD_BYTES or content[::RECORD_BYTES].max() >= CLASSES:
            sys.exit("{} is not a whole number of {}-byte CIFAR-10 records.".format(path, RECORD_BYTES))
        records.append(content.reshape(-1, RECORD_BYTES))
    records = np.concatenate(records)
    return records[:, 1:].reshape(-1, 3, SIDE, SIDE).transpose(0, 2, 3, 1), records[:, 0]


def distorted(images, random):
    """Random crops, half of them mirrored."""
    corners, steps = random.randint(SIDE - CROP + 1, size=(len(images), 2)), random.choice([-1, 1], len(images))
    return np.stack([each[y : y + CROP, x : x + CROP][:, ::step] for each, (y, x), step in zip(images, corners, steps)])


def parameters(shape, stddev, bias, decay=0.0):
    regularizer = (lambda weights: decay * tf.nn.l2_loss(weights)) if decay else None
    initializer = tf.truncated_normal_initializer(stddev=stddev)
    weights = tf.get_variable("weights", shape, initializer=initializer, regularizer=regularizer)
    return weights, tf.get_variable("biases", shape[-1:], initializer=tf.constant_initializer(bias))


def convolution(name, x, bias):
    with tf.variable_scope(name):
        weights, biases = parameters([5, 5, x.shape[-1], 64], 0.05, bias)
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, weights, [1, 1, 1, 1], "SAME"), biases))


def dense(name, x, units, stddev, bias, decay=0.0):
    with tf.variable_scope(name):
        return tf.nn.xw_plus_b(x, *parameters([x.shape[-1], units], stddev, bias, decay))


def pool(x):
    return tf.nn.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")


def normalize(x):
    return tf.nn.lrn(x, 4, bias=1.0, alpha=0.001 / 9, beta=0.75)


def network(pixels):
    x = tf.cast(pixels, tf.float32)
    mean, variance = tf.nn.moments(x, [1, 2, 3], keep_dims=True)
    x = (x - mean) * tf.rsqrt(variance + 1e-3)
    x = normalize(pool(convolution("conv1", x, 0.0)))
    x = pool(normalize(convolution("conv2", x, 0.1)))
    x = tf.nn.relu(dense("dense1", tf.reshape(x, [-1, 6 * 6 * 64]), 384, 0.04, 0.1, decay=0.004))
    x = tf.nn.relu(dense("dense2", x, 192, 0.04, 0.1, decay=0.004))
    return dense("logits", x, CLASSES, 1 / 192, 0.0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=10000)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--save", metavar="PREFIX", help="where to write a checkpoint at the end")
    options = parser.parse_args()
    train_images, train_labels = read_images(options.folder, "data_batch")
    test_images, test_labels = read_images(options.folder, "test_batch")

    tf.set_random_seed(0)
    pixels = tf.placeholder(tf.uint8, [None, CROP, CROP, 3], name="pixels")
    labels = tf.placeholder(tf.int64, [None], name="labels")
    with tf.variable_scope("net"):
        logits = network(pixels)
    errors = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    loss = tf.add_n([tf.reduce_mean(errors), *tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)])
    global_step = tf.train.get_or_create_global_step()
    rate = tf.train.exponential_decay(0.1, global_step, max(options.steps * 2 // 3, 1), 0.1, staircase=True)
    averages = tf.train.ExponentialMovingAverage(0.9999, global_step)
    with tf.control_dependencies([tf.train.GradientDescentOptimizer(rate).minimize(loss, global_step)]):
        train = averages.apply(tf.trainable_variables())
    with tf.variable_scope("net", reuse=True, custom_getter=lambda getter, **k: averages.average(getter(**k))):
        correct = tf.reduce_sum(tf.cast(tf.nn.in_top_k(network(pixels), labels, 1), tf.int32))

    random = np.random.RandomState(0)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        start, losses = time.perf_counter(), []
        for step in range(1, options.steps + 1):
            batch = random.randint(len(train_images), size=options.batch_size)
            feeds = {pixels: distorted(train_images[batch], random), labels: train_labels[batch]}
            losses.append(sess.run([loss, train], feeds)[0])
            if step % 50 == 0 or step == options.steps:
                speed = len(losses) * options.batch_size / (time.perf_counter() - start)
                print("step {}/{}  loss {:.3f}  {:.0f} images/s".format(step, options.steps, np.mean(losses), speed))
                start, losses = time.perf_counter(), []
        edge = (SIDE - CROP) // 2
        centres, size = test_images[:, edge:-edge, edge:-edge], options.batch_size
        hits = sum(
            sess.run(correct, {pixels: centres[at : at + size], labels: test_labels[at : at + size]})
            for at in range(0, len(centres), size)
        )
        print("test accuracy {:.1%} on {} images".format(hits / len(centres), len(centres)))
        if options.save:
            print("saved", tf.train.Saver().save(sess, options.save, global_step))


if __name__ == "__main__":
    main()
