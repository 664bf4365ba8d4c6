"""Random forests, which make other random choices than TensorFlow's and so are held to what they learn."""

import numpy as np
import pytest

import stillflow as tf


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


def _forest(**options):
    forests = tf.contrib.tensor_forest.tensor_forest
    params = forests.ForestHParams(4, 60, split_after_samples=30, num_features=3, base_random_seed=1, **options)
    return forests.RandomForestGraphs(params.fill())


def _trained(session, forest, label):
    random, x, y = np.random.RandomState(0), tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [None])
    train = forest.training_graph(x, y)
    session.run(tf.global_variables_initializer())
    for rows in random.uniform(-1, 1, (20, 200, 3)):
        session.run(train, {x: rows, y: label(rows)})
    return random.uniform(-1, 1, (300, 3))


def test_classes_are_learnt_and_saved(session, tmp_path):
    def label(rows):
        return (rows[:, 0] > 0.2) * (1 + (rows[:, 1] > -0.3))

    forest = _forest(num_classes=3, bagging_fraction=0.8)
    rows = _trained(session, forest, label)
    prediction = forest.inference_graph(rows)[0]
    chances = session.run(prediction)
    assert (chances.argmax(1) == label(rows)).mean() > 0.95
    np.testing.assert_allclose(chances.sum(1), 1, 1e-5)
    assert -61 <= session.run(forest.training_loss(rows, None)) < -4
    assert session.run(forest.feature_importances()).argmin() == 2
    saver = tf.train.Saver()
    path = saver.save(session, str(tmp_path / "forest"))
    session.run(tf.global_variables_initializer())
    assert session.run(forest.average_size()) == 1
    saver.restore(session, path)
    np.testing.assert_allclose(session.run(prediction), chances, atol=1e-6)


def test_regression(session):
    forest = _forest(num_classes=1, regression=True)
    rows = _trained(session, forest, lambda rows: rows[:, 0] ** 2)
    assert abs(session.run(forest.inference_graph(rows)[0])[:, 0] - rows[:, 0] ** 2).mean() < 0.05


def test_refusals(session):
    with pytest.raises(NotImplementedError, match="split_pruning_name"):
        _forest(num_classes=2, split_pruning_name="half")
    with pytest.raises(tf.errors.InvalidArgumentError, match="class numbers"):
        _trained(session, _forest(num_classes=2), lambda rows: rows[:, 0])
