"""Probability distributions."""

import numpy as np

OF_VALUES = "log_prob prob cdf log_cdf survival_function log_survival_function"


def _described(t, d, x, functions, statistics, sampled=True):
    found = [getattr(d, name)(x) for name in functions.split()] + [getattr(d, name)() for name in statistics.split()]
    found += [d.batch_shape_tensor(), d.event_shape_tensor(), d.is_scalar_batch()]
    sample = d.sample(2, seed=3)
    shapes = [str(each) for each in (d.batch_shape, d.event_shape, sample.shape, d.dtype, d.name)]
    reparameterized = d.reparameterization_type == t.tf.distributions.FULLY_REPARAMETERIZED
    return shapes, reparameterized, t.run([found, sample if sampled else []])


def normal_with_a_graph_seed(tf, t):
    tf.set_random_seed(1)
    d = tf.distributions.Normal(t.uniform(2, shape=[None]), 2.0)
    return d.sample(), d.sample(1), tf.distributions.Normal(0.0, [1.0]).sample([2, 1])


def gaussian_policy_with_a_graph_seed(tf, t):
    tf.set_random_seed(1)
    new, old = (tf.distributions.Normal(t.uniform(2, 1), t.uniform(1, low=0.5)) for _ in range(2))
    action = t.uniform(2, 1)
    terms = [new.log_prob(action), new.prob(action), new.entropy(), new.mean(), new.stddev(), new.variance()]
    return terms, tf.distributions.kl_divergence(old, new), old.sample(1)


def location_and_scale(tf, t):
    t.skip_names()
    ds, loc, scale, x = tf.contrib.distributions, t.uniform(2, 1), t.uniform(2, low=0.5), t.uniform(2)
    family = [
        ds.Normal(loc, scale),
        ds.Laplace(loc, scale),
        ds.Logistic(loc, scale),
        ds.StudentT([1.5, 4.0], x * 2, scale),
    ]
    found = [_described(t, d, x, OF_VALUES, "entropy mean mode variance stddev") for d in family]
    uniform = _described(t, ds.Uniform(loc, scale + 1), x, "prob cdf", "entropy mean variance stddev range")
    a, b, far = family[0], family[0].copy(loc=x), ds.Normal(np.float64(0), np.float64(1))
    tails = [far.log_cdf([-30.0, -12.0, 9.0]), far.quantile([0.0, 1e-12, 0.3, 0.5, 0.999]), a.quantile(0.8)]
    divergences = [tf.distributions.kl_divergence(a, b), a.cross_entropy(b), b.kl_divergence(a)]
    return found, uniform, tails, divergences, tf.gradients([a.sample(3, seed=1), a.log_prob(x)], [loc, scale])


def gamma_family(tf, t):
    t.skip_names()
    ds, a, b, x = tf.distributions, t.feed([0.7, 3.0]), t.feed([[1.5], [2.0]]), t.feed([0.25, 0.75])
    pairs = [
        (ds.Gamma(a, b), ds.Gamma(b, a)),
        (ds.Exponential(a), ds.Gamma(b, b)),
        (ds.Beta(a, b[:, 0]), ds.Beta(b, a)),
    ]
    found = [_described(t, p, x, OF_VALUES, "entropy mean mode variance stddev") for p, _ in pairs]
    pairs += [(ds.Dirichlet(a * b), ds.Dirichlet(a))]
    found += [_described(t, pairs[-1][0], x, "log_prob prob", "entropy mean mode variance covariance")]
    return found, [ds.kl_divergence(*pair) for pair in pairs]


def choices(tf, t):
    t.skip_names()
    ds, logits, probs = tf.contrib.distributions, t.uniform(2, 3, shape=[None, 3]), t.feed([0.2, 0.5, 0.3])
    kinds = (ds.Bernoulli, ds.Categorical, ds.OneHotCategorical)
    coin, die, marks = [(kind(logits), kind(probs=probs)) for kind in kinds]
    return [
        [_described(t, d, [1, 0, 1], "log_prob prob", "entropy mean mode variance") for d in coin],
        [_described(t, d, [2, 1], "log_prob prob cdf", "entropy mode") for d in die],
        _described(t, marks[0], [0, 1, 0], "log_prob", "entropy mode"),
        _described(t, ds.Multinomial(4.0, logits), [1.0, 3.0, 0.0], "log_prob", "mean variance covariance", False),
        t.run(tf.reduce_sum(ds.Multinomial([4.0, 2.0], probs=probs).sample(2), -1)),
        t.run([ds.kl_divergence(*pair) for pair in (coin, die, marks)]),
    ]


def multivariate(tf, t):
    t.skip_names()
    ds, loc, scale, x = tf.contrib.distributions, t.uniform(2, 2), t.uniform(2, low=0.5), t.uniform(3, 1, 2)
    matrix = t.feed([[2.0, 0.5], [0.5, 1.0]])
    family = [ds.MultivariateNormalDiag(loc, scale), ds.MultivariateNormalDiag(loc[0], scale_identity_multiplier=2.0)]
    family += [ds.MultivariateNormalTriL(loc, matrix), ds.MultivariateNormalFullCovariance(covariance_matrix=matrix)]
    found = [_described(t, d, x, "log_prob prob", "entropy mean mode variance stddev covariance")[1:] for d in family]
    joint = [ds.Independent(ds.Normal(each, scale), 1) for each in (loc, -loc)]
    found += [_described(t, joint[0], x, "log_prob", "entropy mean variance")[1:]]
    return found, t.run([ds.kl_divergence(family[0], d) for d in family[1:]] + [ds.kl_divergence(*joint)])


def mistakes_and_extensions(tf, t):
    t.skip_names()
    ds, negative = tf.distributions, t.feed(-1.0)

    class Point(ds.Distribution):
        def __init__(self):
            super().__init__(tf.float32, ds.NOT_REPARAMETERIZED, False, True)

        def _log_prob(self, x):
            return -x

    ds.RegisterKL(Point, Point)(lambda a, b, name=None: tf.constant(7.0))
    attempts = [
        lambda: ds.Normal(0, 1),
        lambda: ds.Bernoulli(),
        lambda: t.run(ds.Normal(0.0, negative, validate_args=True).sample()),
        lambda: t.run(ds.Uniform(0.0, negative, validate_args=True).mean()),
        lambda: t.run(ds.Bernoulli(probs=negative, validate_args=True).mean()),
        lambda: t.run(ds.Gamma(1.0, 1.0, validate_args=True).prob(negative)),
        lambda: t.run(ds.Gamma(-negative, 1.0, allow_nan_stats=False).mode()),
        lambda: ds.kl_divergence(ds.Normal(0.0, 1.0), ds.Uniform()),
        lambda: Point().mean(),
    ]
    kind = isinstance(ds.NOT_REPARAMETERIZED, ds.ReparameterizationType)
    return [t.raises(each) for each in attempts], Point().prob(1.0), ds.kl_divergence(Point(), Point()), kind
