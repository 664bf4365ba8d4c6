"""Sampled losses, sparse embeddings and CTC."""

import numpy as np


def candidate_samplers(tf, t):
    nn, true = tf.nn, t.feed([[0, 3], [5, 3]], np.int64)
    with open(t.folder + "/counts.csv", "w") as file:
        file.write("a,5\nb,1\nc,2\nd,9\ne,4\n")
    drawn = [
        nn.uniform_candidate_sampler(true, 2, 4, True, 7, seed=1),
        nn.log_uniform_candidate_sampler(true, 2, 5, False, 50, seed=2),
        nn.learned_unigram_candidate_sampler(true, 2, 3, True, 6, seed=3),
        nn.fixed_unigram_candidate_sampler(true, 2, 4, True, 6, distortion=0.75, unigrams=[5, 1, 2, 9, 4, 3], seed=4),
        nn.fixed_unigram_candidate_sampler(true, 2, 4, False, 6, t.folder + "/counts.csv", num_reserved_ids=1, seed=5),
        nn.all_candidate_sampler(true, 2, 6, True),
    ]
    return t.run(drawn), drawn, nn.compute_accidental_hits(true, t.feed([3, 1, 0], np.int64), 2)


def sampled_losses(tf, t):
    tf.set_random_seed(2)
    w, b, x = t.uniform(6, 2), t.uniform(6), t.uniform(3, 2)
    losses = [
        tf.nn.nce_loss(w, b, t.feed([[0], [4], [2]]), x, 3, 6),
        tf.nn.sampled_softmax_loss(w, b, t.feed([[0, 1], [4, 5], [2, 0]]), x, 4, 6, num_true=2),
    ]
    return losses, [t.gradients(each, [w, b, x]) for each in losses]


def sparse_embeddings(tf, t):
    t.skip_names()
    table, places = t.uniform(4, 2), [[0, 0], [0, 1], [2, 0]]
    ids, holed, weights = (
        tf.SparseTensor(places, t.feed(each), [4, 2]) for each in ([1, 3, 1], [1, -1, 2], [0.5, 2.0, 1.5])
    )
    plain = [tf.nn.embedding_lookup_sparse(table, ids, None, combiner=each) for each in ("sum", "mean", "sqrtn")]
    weighted = tf.nn.embedding_lookup_sparse(table, ids, weights, combiner="sum")
    safe = [
        tf.nn.safe_embedding_lookup_sparse(table, holed, weights, "sqrtn"),
        tf.nn.safe_embedding_lookup_sparse(table, holed, weights, default_id=3),
    ]
    return plain, weighted, t.run(safe), t.gradients(weighted, [table])


def _labels(tf, t, values):
    return tf.SparseTensor([[0, 0], [0, 1], [0, 2], [1, 0]], t.feed(values), [2, 3])


def ctc_losses(tf, t):
    logits, lengths, labels = t.uniform(5, 2, 3), t.feed([5, 3]), _labels(tf, t, [0, 0, 1, 1])
    losses = [
        tf.nn.ctc_loss(labels, logits, lengths),
        tf.nn.ctc_loss(labels, logits, lengths, preprocess_collapse_repeated=True),
        tf.nn.ctc_loss(labels, logits, lengths, ctc_merge_repeated=False),
        tf.nn.ctc_loss(labels, logits, [2, 3], ignore_longer_outputs_than_inputs=True),
    ]
    mistakes = [
        t.raises(lambda fed=fed: t.run(losses[0], fed)) for fed in ({lengths: [2, 3]}, {labels.values: [2, 0, 1, 1]})
    ]
    return losses, mistakes, [t.gradients(each, [logits]) for each in losses]


def ctc_with_dense_labels(tf, t):
    t.skip_names()
    logits = t.uniform(5, 2, 3)
    dense = tf.nn.ctc_loss_v2(t.feed([[1, 1, 2], [2, 0, 0]]), logits, [3, 1], [5, 3])
    return t.run([dense, tf.nn.ctc_loss_v2(_labels(tf, t, [0, 0, 2, 2]), logits, None, [5, 3], blank_index=1)])


def ctc_decoders(tf, t):
    logits, lengths = t.uniform(6, 2, 3, low=-3, high=3), t.feed([6, 4])
    return [
        tf.nn.ctc_greedy_decoder(logits, lengths),
        tf.nn.ctc_beam_search_decoder(logits, lengths, top_paths=2),
        tf.nn.ctc_beam_search_decoder_v2(logits, lengths, beam_width=3),
    ]


def label_tidying(tf, t):
    t.skip_names()
    labels = t.feed([[1, 1, 2, 2, 1], [3, 4, 4, 5, 5]])
    return t.run([tf.nn.collapse_repeated(labels, t.feed([5, 3])), tf.nn.ctc_unique_labels(labels)])
