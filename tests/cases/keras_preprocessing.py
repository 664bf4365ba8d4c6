"""keras.preprocessing, and keras.datasets on small files. Recording needs Pillow, SciPy and pandas."""

import os
import random

import numpy as np

_TEXTS = ["The cat sat; the CAT's hat.", "A dog\tsat, a cat ran", "zebra the end"]


def padding(tf, t):
    pad, rows = tf.keras.preprocessing.sequence.pad_sequences, [[1, 2, 3], [], [4]]
    ends = [pad(rows, 2, padding=a, truncating=b, value=9) for a in ("pre", "post") for b in ("pre", "post")]
    refused = [t.raises(each) for each in (lambda: pad([1, 2]), lambda: pad(rows, value="x"))]
    return ends, pad([[[1, 2]], [[3, 4], [5, 6]]], dtype="float32"), pad([["a"], []], value="", dtype=object), refused


def skipgrams(tf, t):
    sequence = tf.keras.preprocessing.sequence
    random.seed(3)
    table = sequence.make_sampling_table(6, 0.1)
    sampled = sequence.skipgrams([1, 0, 2, 3, 5, 4], 6, 2, 1.5, sampling_table=table)
    return table, sampled, sequence.skipgrams([1, 2, 3], 4, categorical=True, seed=1), random.random()


def windows(tf, t):
    make, rows = tf.keras.preprocessing.sequence.TimeseriesGenerator, np.arange(20).reshape(10, 2)
    plain = make(rows, rows[:, 0], 4, 2, 2, 1, reverse=True, batch_size=2)
    np.random.seed(1)
    return len(plain), list(plain), plain.to_json(sort_keys=True), make(rows, rows, 2, shuffle=True, batch_size=2)[0]


def tokenizers(tf, t):
    text, seen = tf.keras.preprocessing.text, []
    for options in ({}, {"num_words": 4, "oov_token": "?"}, {"num_words": 5, "char_level": True, "lower": False}):
        tokenizer = text.Tokenizer(**options)
        tokenizer.fit_on_texts(_TEXTS[:2])
        tokenizer.fit_on_texts([["Dog", "dog"]])
        numbers = tokenizer.texts_to_sequences(_TEXTS)
        matrices = [tokenizer.texts_to_matrix(_TEXTS, mode) for mode in ("binary", "count", "freq", "tfidf")]
        tables = list(tokenizer.word_counts.items()), list(tokenizer.word_index.items()), tokenizer.word_docs
        seen.append([numbers, tokenizer.sequences_to_texts([[1, 4, 99]]), matrices, tables])
    return seen, text.hashing_trick(_TEXTS[0], 50, "md5"), text.text_to_word_sequence(_TEXTS[1], "a", False, ",")


def single_pictures(tf, t):
    image, x = tf.keras.preprocessing.image, (t.random.rand(4, 5, 3) * 200).astype(np.float32)
    path, first = os.path.join(t.folder, "a.png"), x.transpose(2, 0, 1)
    image.save_img(path, x)
    loaded = image.load_img(path, color_mode="grayscale", target_size=(2, 3)), image.load_img(path, color_mode="rgba")
    np.random.seed(2)
    changes = (image.random_rotation, 30), (image.random_shear, 20), (image.random_zoom, (0.5, 2))
    changed = [change(first, amount) for change, amount in (*changes, (image.random_channel_shift, 50))]
    changed += [image.random_shift(first, 0.3, 0.2, fill_mode="reflect"), image.random_brightness(x, (0.5, 1))]
    return [image.img_to_array(each) for each in loaded], changed


def augmented_arrays(tf, t):
    Generator, x = tf.keras.preprocessing.image.ImageDataGenerator, t.random.rand(5, 3, 3, 1) * 9
    varied = Generator(
        featurewise_std_normalization=True,
        rotation_range=20,
        width_shift_range=0.2,
        height_shift_range=2,
        shear_range=5,
        zoom_range=0.2,
        channel_shift_range=1,
        horizontal_flip=True,
        vertical_flip=True,
        rescale=0.5,
    )
    varied.fit(x, augment=True, rounds=2, seed=1)
    flow = varied.flow((x, np.arange(5)), np.arange(5), 2, sample_weight=np.ones(5), seed=4)
    whitened = Generator(zca_whitening=True, zca_epsilon=0.1, samplewise_std_normalization=True, validation_split=0.4)
    whitened.fit(x)
    return len(flow), [next(flow) for _ in range(4)], flow[1], whitened.flow(x, shuffle=False, subset="validation")[0]


def _picture_folder(tf, t):
    names = ["b/2.png", "b/1.PNG", "b/deep/0.bmp", "a/1.png", "a/2.png", "a/notes.txt"]
    for name in names:
        path = os.path.join(t.folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        tf.keras.preprocessing.image.save_img(path, t.random.rand(2, 2, 3), file_format="png")
    return names, tf.keras.preprocessing.image.ImageDataGenerator(horizontal_flip=True, validation_split=0.5)


def pictures_in_folders(tf, t):
    generator = _picture_folder(tf, t)[1]
    options = {}, {"class_mode": "binary", "subset": "training"}, {"class_mode": None, "classes": ["b"]}
    flows = [generator.flow_from_directory(t.folder, (1, 2), seed=1, **each) for each in options]
    names = [[name.replace(os.sep, "/") for name in flow.filenames] for flow in flows]
    return names, [(flow.classes, flow.class_indices, flow.samples, next(flow)) for flow in flows]


def pictures_in_a_table(tf, t):
    import pandas

    names, generator = _picture_folder(tf, t)
    table = pandas.DataFrame({"filename": names, "class": list("xyzxyz"), "size": np.arange(6.0)})
    table["tags"] = [["x"], ["x", "y"], "y", ("z",), ["y"], "x"]
    options = [
        {"class_mode": "sparse", "classes": ["y", "x"], "weight_col": "size"},
        {"y_col": "tags", "subset": "training"},
        {"y_col": ["size"], "class_mode": "raw"},
        {"y_col": ["size", "size"], "class_mode": "multi_output"},
    ]
    flows = [generator.flow_from_dataframe(table, t.folder, target_size=(1, 1), seed=2, **each) for each in options]
    return [(flow.filenames, flow.labels, next(flow)) for flow in flows]


def _ragged(rows):
    array = np.empty(len(rows), object)
    array[:] = rows
    return array


def data_sets(tf, t):
    """The hash of the real files is not checked here, so the modules are handed these."""
    texts, labels = _ragged([[1, 5, 2], [9], [3, 3, 7, 1], [2, 8], [4]]), np.arange(5)
    path, sets, seen = os.path.join(t.folder, "set.npz"), tf.keras.datasets, []
    np.savez(path, x=texts, y=labels, x_train=texts, y_train=labels, x_test=texts[:2], y_test=labels[:2])
    np.savez(path + "2.npz", x=t.random.rand(5, 2), y=labels)
    for module in (sets.imdb, sets.reuters, sets.boston_housing):
        own = getattr(module.load_data, "__wrapped__", module.load_data).__globals__
        if "get_file" in own:
            own["get_file"] = lambda name, **_: name
    for load in (sets.imdb.load_data, sets.reuters.load_data):
        for options in ({}, {"num_words": 8, "skip_top": 5, "maxlen": 4, "start_char": None, "oov_char": None}):
            seen.append([([list(map(int, row)) for row in x], y) for x, y in load(path, **options)])
    return seen, sets.boston_housing.load_data(path + "2.npz", 0.4)
