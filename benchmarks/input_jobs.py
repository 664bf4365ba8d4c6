"""Whole jobs that read their input from files, as ordinary TensorFlow 1 programs."""

import numpy as np
from whole_job import job, main, random, tf, trainer


def write_pictures():
    colours = random.randint(64, 192, (10, 3))
    with open("pictures.bin", "wb") as file:
        for label in random.randint(10, size=8000):
            pixels = colours[label][:, None] + random.randint(-60, 61, (3, 1024))
            file.write(np.append(label, pixels).astype(np.uint8).tobytes())


@job(steps=300, write_input=write_pictures)
def queues():
    """Queue runners read, crop, flip and standardize small pictures for a convolutional network."""
    _, record = tf.FixedLengthRecordReader(3073).read(tf.train.string_input_producer(["pictures.bin"]))
    data = tf.decode_raw(record, tf.uint8)
    image = tf.cast(tf.transpose(tf.reshape(data[1:], [3, 32, 32]), [1, 2, 0]), tf.float32)
    image = tf.image.random_flip_left_right(tf.random_crop(image, [24, 24, 3], seed=1), seed=2)
    image = tf.image.random_contrast(tf.image.random_brightness(image, 63, seed=3), 0.2, 1.8, seed=4)
    x, labels = tf.train.batch(
        [tf.image.per_image_standardization(image), tf.cast(data[0], tf.int32)], 64, capacity=512
    )
    for channels in (16, 32):
        x = tf.layers.conv2d(x, channels, 3, 2, "same", activation=tf.nn.relu)
    return trainer(tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(tf.layers.flatten(x), 10)))


def write_texts():
    with open("vocabulary.txt", "w") as file:
        file.writelines(f"w{number}\n" for number in range(5000))
    with open("texts.txt", "w") as file:
        for _ in range(30000):
            words = random.zipf(1.2, random.randint(2, 60)) % 6000
            file.write(f"{words[0] % 4}\t{' '.join(f'w{number}' for number in words)}\n")


def mean_over_time(x, lengths):
    mask = tf.sequence_mask(lengths, tf.shape(x)[1], tf.float32)[:, :, None]
    return tf.reduce_sum(x * mask, 1) / tf.reduce_sum(mask, 1)


@job(steps=1200, write_input=write_texts)
def buckets():
    """Lines are split, looked up in a vocabulary, filtered and batched by length, for a text classifier."""
    source = tf.lookup.TextFileInitializer("vocabulary.txt", tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(source, 0)
    data = tf.data.TextLineDataset("texts.txt").repeat().shuffle(2000, seed=1)
    data = data.map(lambda line: tuple(tf.decode_csv(line, [[0], [""]], "\t")))
    data = data.map(lambda label, text: (label, tf.string_split([text]).values), 2)
    data = data.filter(lambda _, words: tf.size(words) > 3)
    data = data.map(lambda label, words: (label, tf.concat([[1], table.lookup(words[:50]), [2]], 0)), 2)
    data = data.map(lambda label, ids: (label, ids, tf.size(ids)))
    data = data.apply(tf.data.experimental.bucket_by_sequence_length(lambda *x: x[2], [12, 24, 36], [64] * 4))
    iterator = tf.data.make_initializable_iterator(data.prefetch(2))
    tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, iterator.initializer)
    labels, ids, lengths = iterator.get_next()
    x = tf.layers.dense(tf.nn.embedding_lookup(tf.get_variable("words", [5000, 32]), ids), 64, tf.nn.relu)
    return trainer(tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(mean_over_time(x, lengths), 4)))


def write_sequences():
    with tf.io.TFRecordWriter("sequences.tfrecord") as writer:
        for label in random.randint(5, size=4000):
            example = tf.train.SequenceExample()
            example.context.feature["label"].int64_list.value.append(label)
            lists = example.feature_lists.feature_list
            for frame in random.randn(random.randint(5, 40), 13) + 0.1 * label:
                lists["frames"].feature.add().float_list.value.extend(frame)
                lists["speakers"].feature.add().int64_list.value.append(random.randint(50))
            writer.write(example.SerializeToString())


@job(steps=1200, write_input=write_sequences)
def sequences():
    """SequenceExamples of frames are parsed and padded, for a classifier of recordings."""

    def parse(record):
        lists = {
            "frames": tf.FixedLenSequenceFeature([13], tf.float32),
            "speakers": tf.FixedLenSequenceFeature([], tf.int64),
        }
        context, steps = tf.parse_single_sequence_example(record, {"label": tf.FixedLenFeature([], tf.int64)}, lists)
        return context["label"], steps["frames"], steps["speakers"], tf.shape(steps["frames"])[0]

    data = tf.data.TFRecordDataset("sequences.tfrecord").repeat().map(parse, 2).shuffle(500, seed=1)
    data = data.padded_batch(64, ([], [None, 13], [None], [])).prefetch(2)
    labels, frames, speakers, lengths = tf.data.make_one_shot_iterator(data).get_next()
    x = tf.concat([frames, tf.nn.embedding_lookup(tf.get_variable("speakers", [50, 8]), speakers)], 2)
    x = mean_over_time(tf.layers.conv1d(x, 32, 3, padding="same", activation=tf.nn.relu), lengths)
    return trainer(tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(x, 5)))


if __name__ == "__main__":
    main()
