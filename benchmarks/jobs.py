"""Whole jobs whose shapes change from step to step, as ordinary TensorFlow 1 programs."""

import numpy as np
from whole_job import job, main, random, tf, trainer


def padded_words(vocabulary, lengths):
    """Ids with Zipf's frequencies, padded with zeros to the longest of the lengths."""
    words = 1 + random.zipf(1.2, (len(lengths), max(lengths))) % (vocabulary - 1)
    return words * (np.arange(max(lengths)) < lengths[:, None])


def embed(name, ids, count, width):
    return tf.nn.embedding_lookup(tf.get_variable(name, [count, width]), ids) * width**0.5


def normalize(x, name):
    gain = tf.get_variable(name + "/gain", x.shape[-1:], initializer=tf.ones_initializer())
    bias = tf.get_variable(name + "/bias", x.shape[-1:], initializer=tf.zeros_initializer())
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    return centred * tf.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-5) * gain + bias


def project_to_heads(x, heads):
    """Queries, keys and values, each [batch, heads, length, depth]."""
    width, shape = int(x.shape[-1]), tf.shape(x)
    parts = tf.split(tf.layers.dense(x, 3 * width, name="qkv"), 3, axis=2)
    return [tf.transpose(tf.reshape(part, [shape[0], shape[1], heads, width // heads]), [0, 2, 1, 3]) for part in parts]


def attend(queries, keys, values, visible, drop=lambda x: x):
    heads, depth, shape = int(queries.shape[1]), int(queries.shape[3]), tf.shape(queries)
    scores = tf.matmul(queries, keys, transpose_b=True) * depth**-0.5 - 1e9 * (1 - visible)
    mixed = tf.transpose(tf.matmul(drop(tf.nn.softmax(scores)), values), [0, 2, 1, 3])
    return tf.layers.dense(tf.reshape(mixed, [shape[0], shape[2], heads * depth]), heads * depth, name="merge")


def feed_forward(x, activation):
    width = int(x.shape[-1])
    return tf.layers.dense(tf.layers.dense(x, 4 * width, activation, name="expand"), width, name="contract")


def gelu(x):
    return 0.5 * x * (1 + tf.tanh(0.7978846 * (x + 0.044715 * tf.pow(x, 3))))


@job(steps=80)
def tagger():
    """A bidirectional LSTM learns a tag for each word. Batches differ in length and in size."""
    vocabulary, classes = 5000, 17
    words, tags = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None, None])
    lengths = tf.placeholder(tf.int32, [None])
    inputs = tf.nn.dropout(embed("words", words, vocabulary, 64), rate=0.2, seed=1)
    forward, backward = tf.nn.rnn_cell.LSTMCell(100), tf.nn.rnn_cell.LSTMCell(100)
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(forward, backward, inputs, lengths, dtype=tf.float32)
    logits = tf.layers.dense(tf.nn.dropout(tf.concat(outputs, 2), rate=0.2, seed=2), classes)
    loss = tf.losses.sparse_softmax_cross_entropy(tags, logits, tf.sequence_mask(lengths, dtype=tf.float32))

    def draw_batch():
        counts = random.randint(3, random.randint(12, 61), random.randint(12, 41))
        ids = padded_words(vocabulary, counts)
        return ids, (ids + np.roll(ids, 1, axis=1) % 2) % classes, counts

    return trainer(loss, [words, tags, lengths], draw_batch)


@job(steps=50)
def encoder():
    """Three blocks of masked multi-head attention, with dropout, learn to classify texts of changing length."""
    vocabulary, width, heads, classes, longest = 4000, 96, 4, 5, 72
    words, lengths = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
    labels = tf.placeholder(tf.int32, [None])
    seeds = iter(range(1, 100))

    def drop(x):
        return tf.nn.dropout(x, rate=0.1, seed=next(seeds))

    length = tf.shape(words)[1]
    mask = tf.sequence_mask(lengths, length, tf.float32)
    x = drop(embed("words", words, vocabulary, width) + tf.get_variable("positions", [longest, width])[:length])
    for block in range(3):
        with tf.variable_scope(f"block{block}"):
            x = normalize(x + drop(attend(*project_to_heads(x, heads), mask[:, None, None, :], drop)), "first")
            x = normalize(x + drop(feed_forward(x, tf.nn.relu)), "second")
    pooled = tf.reduce_sum(x * mask[:, :, None], 1) / tf.reduce_sum(mask, 1, keepdims=True)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(pooled, classes))

    def draw_batch():
        counts = random.randint(4, random.randint(12, longest + 1), 16)
        ids = padded_words(vocabulary, counts)
        return ids, counts, ids[:, 0] % classes

    return trainer(loss, [words, lengths, labels], draw_batch, 2e-4)


@job(steps=24)
def decoder():
    """A GPT-style model reads prompts of changing length, then generates in a while_loop with a growing cache."""
    vocabulary, width, heads, blocks, batch, context = 2000, 192, 6, 3, 4, 128
    prompt, wanted = tf.placeholder(tf.int32, [batch, None]), tf.placeholder(tf.int32, [])

    def extend(text, fresh, cache, log_likelihood):
        """Reads the `fresh` end of the text, which the cache lacks, and appends the likeliest next token."""
        positions = tf.range(tf.shape(text)[1])
        unread = positions[-tf.shape(fresh)[1] :]
        visible, grown = tf.cast(unread[:, None] >= positions, tf.float32), []
        with tf.variable_scope("model", reuse=tf.AUTO_REUSE):
            x = embed("tokens", fresh, vocabulary, width) + embed("positions", unread, context, width)
            for block, past in enumerate(cache):
                with tf.variable_scope(f"block{block}"):
                    queries, *present = project_to_heads(normalize(x, "first"), heads)
                    grown.append([tf.concat(pair, 2) for pair in zip(past, present)])
                    x += attend(queries, *grown[-1], visible)
                    x += feed_forward(normalize(x, "second"), gelu)
            scores = tf.nn.log_softmax(tf.layers.dense(normalize(x[:, -1], "last"), vocabulary, name="logits"))
        token = tf.argmax(scores, 1, output_type=tf.int32)[:, None]
        return [tf.concat([text, token], 1), token, grown, log_likelihood + tf.reduce_max(scores, 1)]

    empty, cached = tf.zeros([batch, heads, 0, width // heads]), tf.TensorShape([batch, heads, None, width // heads])
    text, _, _, log_likelihood = tf.while_loop(
        lambda text, *_: tf.shape(text)[1] < tf.shape(prompt)[1] + wanted,
        extend,
        extend(prompt, prompt, [[empty, empty]] * blocks, tf.zeros([batch])),
        [prompt.shape, tf.TensorShape([batch, 1]), [[cached, cached]] * blocks, tf.TensorShape([batch])],
        back_prop=False,
    )

    def step(session):
        feeds = {
            prompt: random.randint(vocabulary, size=(batch, random.randint(4, 33))),
            wanted: random.randint(32, 97),
        }
        return -session.run([text, log_likelihood], feeds)[1].mean() / feeds[wanted]

    return step


@job(steps=320)
def graphs():
    """Graph convolutions, as sparse products, learn each node's community. Every graph has its own size."""
    features, width, classes = 48, 96, 7
    adjacency, nodes = tf.sparse_placeholder(tf.float32), tf.placeholder(tf.float32, [None, features])
    labels = tf.placeholder(tf.int32, [None])
    x = tf.layers.dense(nodes, width, tf.nn.relu)
    for layer in range(3):
        messages = tf.layers.dense(tf.nn.dropout(x, rate=0.2, seed=layer + 1), width, use_bias=False)
        x = tf.nn.relu(tf.layers.dense(x, width) + tf.sparse_tensor_dense_matmul(adjacency, messages))
    loss = tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(x, classes))
    centres, noise = random.randn(classes, features).astype(np.float32), random.randn(4000, features).astype(np.float32)

    def draw_batch():
        count = random.randint(300, 2000)
        # Communities are runs of nodes, and edges join nodes whose numbers are close.
        communities = np.arange(count) * classes // count
        starts = random.randint(count, size=random.randint(2 * count, 5 * count))
        ends = (starts + random.randint(-60, 61, len(starts))) % count
        edges = np.concatenate([starts * count + ends, ends * count + starts, np.arange(count) * (count + 1)])
        rows, columns = np.divmod(np.unique(edges), count)
        scale = np.bincount(rows).astype(np.float32) ** -0.5
        matrix = tf.SparseTensorValue(np.stack([rows, columns], 1), scale[rows] * scale[columns], [count, count])
        return matrix, 0.1 * centres[communities] + noise[random.randint(len(noise), size=count)], communities

    return trainer(loss, [adjacency, nodes, labels], draw_batch, 2e-4)


@job(steps=110)
def segmenter():
    """A fully convolutional network with batch norm learns to label pixels. Images change in height and width."""
    classes, batch = 4, 4
    images, labels = tf.placeholder(tf.float32, [None, None, None, 3]), tf.placeholder(tf.int32, [None, None, None])

    def convolve(x, channels, stride=1):
        x = tf.layers.conv2d(x, channels, 3, stride, "same", use_bias=False)
        return tf.nn.relu(tf.layers.batch_normalization(x, training=True))

    levels = [convolve(images, 16, 2)]
    for channels in (32, 64):
        levels.append(convolve(convolve(levels[-1], channels, 2), channels))
    x = levels.pop()
    for skip in reversed(levels):
        x = convolve(tf.concat([tf.image.resize_nearest_neighbor(x, tf.shape(skip)[1:3]), skip], 3), int(skip.shape[3]))
    logits = tf.image.resize_bilinear(tf.layers.conv2d(x, classes, 1), tf.shape(images)[1:3])
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    colours, noise = random.randn(classes, 3).astype(np.float32), random.randn(batch, 144, 144, 3).astype(np.float32)

    def draw_batch():
        height, width = random.randint(48, 129, 2)
        top, left = random.randint(16, size=2)
        tiles = random.randint(classes, size=(batch, 8, 8)).repeat(16, 1).repeat(16, 2)[:, :height, :width]
        return colours[tiles] + noise[:, top : top + height, left : left + width], tiles

    return trainer(loss, [images, labels], draw_batch, 2e-4)


if __name__ == "__main__":
    main()
