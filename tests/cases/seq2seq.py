"""contrib's seq2seq, legacy_seq2seq and crf."""

import numpy as np


def _fixed(tf, t):
    """For cases whose ops differ from TensorFlow's: variables that do not depend on the count of ops."""
    t.skip_names()
    tf.get_variable_scope().set_initializer(tf.random_uniform_initializer(-1, 1, seed=2))


def _names(tf):
    return [each.name for each in tf.global_variables()]


def _attending(tf, memory, lengths, mechanism, **options):
    s2s = tf.contrib.seq2seq
    cell = s2s.AttentionWrapper(tf.nn.rnn_cell.GRUCell(3), mechanism(3, memory, lengths, True), 2, **options)
    return cell, cell.zero_state(tf.shape(memory)[0], tf.float32)


def training_with_attention(tf, t):
    tf.set_random_seed(1)
    s2s, memory, lengths = tf.contrib.seq2seq, t.uniform(2, 3, 2, shape=[None, None, 2]), t.feed([3, 2], shape=[None])
    cell, state = _attending(tf, memory, lengths, s2s.LuongAttention, alignment_history=True)
    decoder = s2s.BasicDecoder(cell, s2s.TrainingHelper(memory, lengths), state, tf.layers.Dense(4))
    outputs, state, said = s2s.dynamic_decode(decoder, impute_finished=True)
    loss = s2s.sequence_loss(
        outputs.rnn_output, t.feed([[0, 1, 2], [3, 2, 0]]), tf.sequence_mask(said, dtype=tf.float32)
    )
    return outputs, state.alignment_history.stack(), loss, t.gradients(loss, tf.trainable_variables())


def greedy_with_attention(tf, t):
    tf.set_random_seed(1)
    s2s = tf.contrib.seq2seq
    cell, state = _attending(tf, t.uniform(2, 3, 2), None, s2s.BahdanauAttention, output_attention=False)
    feeder = s2s.GreedyEmbeddingHelper(t.uniform(3, 2), [0, 1], 2)
    return s2s.dynamic_decode(s2s.BasicDecoder(cell, feeder, state), True, maximum_iterations=3)


def monotonic(tf, t):
    _fixed(tf, t)
    s2s, memory, stop = tf.contrib.seq2seq, t.uniform(2, 3, 2), t.uniform(2, 3, low=0)
    both = [s2s.LuongMonotonicAttention(2, memory, [3, 2]), s2s.BahdanauMonotonicAttention(2, memory, name="other")]
    cell = s2s.AttentionWrapper(tf.nn.rnn_cell.GRUCell(2), both)
    state = cell.zero_state(2, tf.float32).clone(cell_state=stop[:, :2])
    outputs, _ = tf.nn.dynamic_rnn(cell, memory, initial_state=state, dtype=tf.float32)
    modes = [s2s.monotonic_attention(stop, s2s.hardmax(stop), mode) for mode in ("recursive", "parallel", "hard")]
    return outputs, modes, s2s.safe_cumprod(stop, 1), _names(tf)


def other_feeds(tf, t):
    _fixed(tf, t)
    s2s, x, embedding, cell = tf.contrib.seq2seq, t.uniform(2, 3, 3), t.uniform(3, 3), tf.nn.rnn_cell.BasicRNNCell(3)
    feeders = [
        s2s.SampleEmbeddingHelper(embedding, [0, 1], 5, 0.5, seed=3),
        s2s.ScheduledEmbeddingTrainingHelper(x, [3, 2], embedding, 0.5, seed=4, scheduling_seed=5),
        s2s.ScheduledOutputTrainingHelper(x[..., :2], [3, 3], 0.5, False, 6, lambda y: y[:, :2], x[..., 2:]),
        s2s.InferenceHelper(tf.tanh, [3], tf.float32, x[:, 0], lambda y: y[:, 0] > 0.5),
        s2s.CustomHelper(
            lambda: (tf.constant([False] * 2), x[:, 0]),
            lambda time, outputs, state: tf.fill([2], time),
            lambda time, outputs, state, sample_ids: (sample_ids > 0, outputs, state),
        ),
    ]
    return [s2s.dynamic_decode(s2s.BasicDecoder(cell, each, x[:, 1]), maximum_iterations=3) for each in feeders]


def _beams(tf, t, shape, *penalties):
    _fixed(tf, t)
    s2s = tf.contrib.seq2seq
    memory, lengths = s2s.tile_batch((t.uniform(2, 3, 2, shape=shape), t.feed([3, 2], shape=shape[:1])), 3)
    cell, state = _attending(tf, memory, lengths, s2s.BahdanauAttention, alignment_history=True)
    starts, layer = t.feed([0, 1], shape=shape[:1]), tf.layers.Dense(4)
    decoder = s2s.BeamSearchDecoder(cell, t.uniform(4, 2), starts, 3, state, 3, layer, *penalties)
    outputs, state, said = s2s.dynamic_decode(decoder, maximum_iterations=4)
    # With a static batch size, TensorFlow leaves the history unsorted.
    history = () if shape[0] else state.cell_state.alignment_history
    return outputs, t.run([state[1:], history, said]), _names(tf)


def beam_search(tf, t):
    return _beams(tf, t, [None, None, 2])


def beam_search_with_penalties(tf, t):
    return _beams(tf, t, [2, 3, 2], 1.5, 0.2)


def sequence_losses(tf, t):
    given = t.uniform(2, 2, 3), t.feed([[0, 1], [2, 0]]), t.feed([[1.0, 0.5], [2.0, 0.0]])
    choices = [(0, 0, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 1, 1)]
    return [tf.contrib.seq2seq.sequence_loss(*given, *each) for each in choices]


def legacy_buckets(tf, t):
    tf.set_random_seed(1)
    legacy, ids, weights = tf.contrib.legacy_seq2seq, [t.feed([0, 2]), t.feed([1, 1])], [t.uniform(2, low=0)] * 2

    def model(source, target):
        cell = tf.nn.rnn_cell.LSTMCell(2)
        return legacy.embedding_attention_seq2seq(source, target, cell, 3, 3, 2, 2, feed_previous=True)

    return legacy.model_with_buckets(ids, ids, ids, weights, [(1, 1), (2, 2)], model)


def legacy_models(tf, t):
    tf.set_random_seed(1)
    legacy, cell = tf.contrib.legacy_seq2seq, tf.nn.rnn_cell.BasicRNNCell
    ids, x, projection = [t.feed([0, 2]), t.feed([1, 1])], [t.uniform(2, 2)] * 2, (t.uniform(2, 3), t.uniform(3))
    return [
        legacy.basic_rnn_seq2seq(x, x, cell(2)),
        legacy.embedding_rnn_seq2seq(ids, ids, cell(2), 3, 3, 2, projection, t.feed(True)),
        legacy.embedding_tied_rnn_seq2seq(ids, ids, cell(2), 3, 2, feed_previous=True),
        legacy.one2many_rnn_seq2seq(ids, {"a": ids}, cell(2), {"a": cell(2)}, 3, {"a": 3}, 2),
        legacy.attention_decoder(x, x[0], t.uniform(2, 2, 3), cell(2), initial_state_attention=True),
    ]


def conditional_random_field(tf, t):
    _fixed(tf, t)
    crf, scores, lengths = tf.contrib.crf, t.uniform(3, 3, 3, shape=[None, None, 3]), t.feed([3, 2, 0])
    tags = t.feed([[0, 2, 1], [1, 1, 0], [0, 0, 0]], shape=[None, None])
    likelihood, transitions = crf.crf_log_likelihood(scores, tags, lengths)
    gradients = t.gradients(likelihood, [scores, transitions])
    several = crf.crf_multitag_sequence_score(scores, tf.one_hot(tags, 3) > [-1, 0, 0], lengths, transitions)
    single = crf.crf_decode(scores[:, :1], transitions, tf.ones_like(lengths))
    path, best = crf.viterbi_decode(*t.run([scores[0], transitions]))
    decoded = t.run([likelihood, several, crf.crf_decode(scores, transitions, lengths), single, gradients])
    return decoded, np.array(path, np.int64), best, _names(tf)
