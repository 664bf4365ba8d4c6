"""The distributions and bijectors of contrib."""

from cases.distributions import OF_VALUES, _described

MOMENTS = "mean variance stddev mode"


def _start(tf, t):
    t.skip_names()
    return tf.contrib.distributions, tf.contrib.distributions.bijectors


def _mapped(t, bijector, x, ranks):
    """The inverse is taken of a copy, which the bijector does not remember."""
    y = bijector.forward(x)
    again, added = t.tf.identity(y), len(y.shape) - len(x.shape)
    found = [y, bijector.inverse(again)]
    for rank in ranks:
        found += [bijector.forward_log_det_jacobian(x, rank), bijector.inverse_log_det_jacobian(again, rank + added)]
    # TensorFlow's graph optimizer flips the sign of some of these.
    config = t.tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with t.tf.Session(config=config) as session:
        values = session.run(found, t.feeds)
    return bijector.name, bijector.is_constant_jacobian, bijector.inverse(y) is x, str(y.shape), values


def elementwise_bijectors(tf, t):
    _, bs = _start(tf, t)
    x = t.uniform(2, 3, low=0.1, high=0.9)
    plain = [bs.Identity(), bs.Exp(), bs.Sigmoid(), bs.Softplus(), bs.Softsign(), bs.Square(), bs.PowerTransform(0.3)]
    plain += [bs.Softplus(2.0), bs.AffineScalar(1.0, [2.0, -3.0, 0.5]), bs.AffineScalar(1.0), bs.SinhArcsinh(0.3, 1.5)]
    plain += [bs.Gumbel(0.2, 1.5), bs.Kumaraswamy(2.0, 3.0), bs.Invert(bs.Exp()), bs.Chain([bs.Exp(), bs.Softplus()])]
    plain.append(bs.Inline(tf.exp, tf.log, lambda y: -tf.log(y), forward_min_event_ndims=0))
    return [_mapped(t, each, x, [0, 2]) for each in plain], t.run(bs.AbsoluteValue().inverse(x))


def vector_bijectors(tf, t):
    _, bs = _start(tf, t)
    x, shift, diagonal = t.feed([[0.1, 0.5, 0.7], [-1.0, 0.2, 2.0]]), t.uniform(3), t.uniform(3, low=1, high=2)
    triangle, factor = t.uniform(3, 3, low=0.5), t.uniform(3, 2)
    family = [bs.Affine(shift), bs.Affine(shift, 2.0), bs.Affine(shift, 0.5, diagonal), bs.Affine(scale_tril=triangle)]
    family += [bs.Affine(shift, None, diagonal, triangle, factor, [1.0, 2.0]), bs.Affine(None, 2.0, None, None, factor)]
    family += [bs.AffineLinearOperator(shift, tf.linalg.LinearOperatorDiag(diagonal)), bs.Permute([2, 0, 1])]
    family += [bs.SoftmaxCentered(), bs.Ordered(), bs.Chain([bs.Exp(), bs.Affine(shift, 2.0)]), bs.Reshape([1, 3], [3])]
    family += [bs.FillTriangular(), bs.FillTriangular(True), bs.ScaleTriL()]
    family.append(bs.Chain([bs.CholeskyOuterProduct(), bs.ScaleTriL(bs.Exp(), None)]))
    shapes = [(str(b.forward_event_shape([3])), t.run(b.forward_event_shape_tensor([3]))) for b in family[-8:]]
    return [_mapped(t, each, x, [1]) for each in family], shapes


def bad_arguments(tf, t):
    ds, bs = _start(tf, t)
    normal = ds.Normal([0.0, 1.0], 1.0)
    attempts = [
        lambda: bs.Permute([0, 0]),
        lambda: bs.Affine().forward_log_det_jacobian([1.0], 0),
        lambda: t.run(bs.Exp(validate_args=True).inverse(t.feed(-1.0))),
        lambda: ds.fill_triangular([1.0, 2.0]),
        lambda: ds.TransformedDistribution(normal, batch_shape=[3]),
        lambda: ds.Mixture(ds.Categorical([[0.0, 1.0]] * 2), [normal]),
        lambda: ds.MixtureSameFamily(ds.Categorical([0.0, 1.0, 2.0]), normal),
        lambda: ds.Poisson(),
        lambda: t.run(ds.Poisson(1.0, validate_args=True).log_prob(t.feed(-1.0))),
    ]
    return [t.raises(each) for each in attempts]


def transformed(tf, t):
    ds, bs = _start(tf, t)
    normal, x = ds.Normal(t.uniform(2), 1.5), t.uniform(2, low=0.2)
    found = [_described(t, ds.TransformedDistribution(normal, bs.Exp(), name="d"), x, OF_VALUES + " quantile", "")]
    affine = bs.Affine(t.uniform(3), scale_tril=t.uniform(3, 3, low=0.5))
    for base, batch in ((ds.Normal(0.0, 1.0), [2]), (normal, None)):
        d = ds.TransformedDistribution(base, affine, batch, [3], name="e")
        found.append(_described(t, d, t.uniform(4, 2, 3), "log_prob prob", "entropy")[1:])
        found.append(t.run(d.log_prob(d.sample([2, 2], seed=1))))
    folded = ds.TransformedDistribution(normal, bs.AbsoluteValue())
    rounded = ds.QuantizedDistribution(ds.Logistic(t.uniform(2), 1.5), -1.0, 2.0)
    return found, t.run(folded.log_prob(x)), _described(t, rounded, t.feed([[-1.0], [0.0], [2.0]]), OF_VALUES, "")


def a_bijector_of_the_programs_own(tf, t):
    ds, bs = _start(tf, t)

    class ScaledTanh(bs.ConditionalBijector):
        def __init__(self):
            super().__init__(forward_min_event_ndims=0)

        def _forward(self, x, gain):
            return gain * tf.tanh(x)

        def _inverse(self, y, gain):
            return tf.atanh(y / gain)

        def _inverse_log_det_jacobian(self, y, gain):
            return -tf.log(gain - y * y / gain)

    d = ds.ConditionalTransformedDistribution(ds.MultivariateNormalDiag(t.uniform(2)), ScaledTanh())
    given = {"gain": t.feed(2.0)}
    return d.bijector.name, t.run(d.log_prob(t.uniform(3, 2), bijector_kwargs=given))


def flows(tf, t):
    ds, bs = _start(tf, t)
    t.tolerance = 2e-4  # the errors of five layers add up
    start = {"kernel_initializer": tf.random_uniform_initializer(-0.5, 0.5, seed=1)}
    layers = [
        bs.MaskedAutoregressiveFlow(bs.masked_autoregressive_default_template([7, 6], **start)),
        bs.Permute([2, 0, 1]),
        bs.RealNVP(1, bs.real_nvp_default_template([4], **start)),
        bs.BatchNormalization(),
        bs.Invert(bs.MaskedAutoregressiveFlow(bs.masked_autoregressive_default_template([6], True, **start), True)),
    ]
    d = ds.TransformedDistribution(ds.Normal(0.0, 1.0), bs.Chain(layers), event_shape=[3])
    log_prob, sample = d.log_prob(t.uniform(5, 3)), d.sample(4, seed=2)
    weights = sorted(tf.trainable_variables(), key=lambda each: each.name)
    slopes = tf.gradients(tf.reduce_sum(log_prob**2), weights[-1])
    return [each.name for each in weights], t.run([log_prob, sample, d.log_prob(sample), slopes])


def relaxed(tf, t):
    ds, _ = _start(tf, t)
    logits, shares = t.uniform(2, 3), t.feed([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])
    family = [
        (ds.RelaxedBernoulli(0.5, logits), shares),
        (ds.RelaxedOneHotCategorical(0.7, probs=shares), shares),
        (ds.ExpRelaxedOneHotCategorical(2.0, logits), tf.log(shares)),
    ]
    slopes = [tf.gradients(d.sample(seed=1)[0, 0], [logits, shares]) for d, _ in family]
    found = [_described(t, d, x, "log_prob prob", "")[1:] for d, x in family]
    return found, t.run([each for pair in slopes for each in pair if each is not None])


def mixtures(tf, t):
    ds, _ = _start(tf, t)
    choice, x = ds.Categorical(t.uniform(2, 3)), t.uniform(4, 2)
    parts = [ds.Normal(t.uniform(2), 0.5), ds.Laplace(t.uniform(2), 2.0), ds.Normal(t.uniform(2), 1.0)]
    both = [ds.Mixture(choice, parts, use_static_graph=each) for each in (False, True)]
    found = [_described(t, d, x, "log_prob prob log_cdf", "mean stddev entropy_lower_bound") for d in both]
    scalars = ds.MixtureSameFamily(choice, ds.Normal(t.uniform(2, 3), 0.5))
    vectors = ds.MixtureSameFamily(choice, ds.MultivariateNormalDiag(t.uniform(2, 3, 2), [0.5, 2.0]))
    found.append(_described(t, scalars, x, "log_prob log_cdf", "mean variance", False))
    found.append(_described(t, vectors, x[:2], "log_prob", "mean variance covariance", False))
    apart = ds.MixtureSameFamily(ds.Categorical(probs=[0.2, 0.8]), ds.Normal([-9.0, 9.0], 1.0))
    return found, bool(abs((t.run(apart.sample(4000, seed=1)) > 0).mean() - 0.8) < 0.05)


def counts(tf, t):
    ds, _ = _start(tf, t)
    x, p, functions = t.feed([[0.0], [3.0]]), t.feed([0.3, 0.65]), "log_prob prob cdf log_cdf"
    family = [ds.Poisson(p * 7), ds.Poisson(log_rate=p), ds.Geometric(probs=p)]
    found = [_described(t, d, x + tf.zeros(2), functions, MOMENTS) for d in family]
    found.append(_described(t, ds.NegativeBinomial([4.0, 2.5], p), x[:, 0], functions, MOMENTS))
    coins = ds.Binomial([3.0, 6.0], probs=p)
    return found, t.run([coins.log_prob(x), coins.cdf(x), coins.mean(), coins.variance(), coins.mode()])


def continuous(tf, t):
    ds, _ = _start(tf, t)
    a, b, x = t.feed([2.5, 4.0]), t.feed([1.5, 3.0]), t.feed([0.25, 0.6])
    family = [ds.Cauchy(a, b), ds.HalfNormal(b), ds.Chi2(a), ds.InverseGamma(a, b), ds.Deterministic(x, 0.1)]
    found = [_described(t, d, x, "log_prob prob cdf", MOMENTS + " entropy") for d in family]
    found.append(_described(t, ds.Kumaraswamy(a, b), x, "log_prob cdf", "mode", False)[2])
    found.append(_described(t, ds.VectorDeterministic(x), x, "prob", "mean variance"))
    low_rank = ds.MultivariateNormalDiagPlusLowRank(a, b, None, t.uniform(2, 1), [2.0])
    return found, _described(t, low_rank, x, "log_prob", "mean variance covariance entropy", False)[2]


def unconstrained_parameters(tf, t):
    ds, _ = _start(tf, t)
    a, b, x = t.feed([-2.5, 4.0]), t.feed([1.5, -1.0]), t.feed([0.25, 0.6])
    family = [ds.NormalWithSoftplusScale(a, b), ds.LaplaceWithSoftplusScale(a, b), ds.ExponentialWithSoftplusRate(a)]
    family += [ds.StudentTWithAbsDfSoftplusScale(a, x, b), ds.Chi2WithAbsDf(a), ds.BetaWithSoftplusConcentration(a, b)]
    family += [ds.GammaWithSoftplusConcentrationRate(a, b), ds.InverseGammaWithSoftplusConcentrationRate(a, b)]
    family.append(ds.MultivariateNormalDiagWithSoftplusScale(a, b))
    return t.run([[d.log_prob(x), d.copy().log_prob(x)] for d in family])


def functions(tf, t):
    ds, _ = _start(tf, t)
    x, prior, stream = t.uniform(2, 3, 6), ds.Normal(1.0, 2.0), ds.SeedStream(3, "salt")
    found = [ds.softplus_inverse(t.feed([1e-8, 0.5, 90.0])), ds.matrix_diag_transform(x[..., :3], tf.exp)]
    for upper in (False, True):
        filled = ds.fill_triangular(t.uniform(2, 6, shape=[None, None]), upper)
        found += [filled, ds.fill_triangular_inverse(filled, upper)]
    found += [ds.percentile(x, 30.0), ds.percentile(x, 50, [0, -1], "lower", True), ds.percentile(x, 70, 1, "higher")]
    found += ds.reduce_weighted_logsumexp(x * 100, t.uniform(6), -1, return_sign=True)
    for update in (ds.normal_conjugates_known_scale_posterior, ds.normal_conjugates_known_scale_predictive):
        found.append(update(prior, 0.5, t.feed(3.0), 4).log_prob(1.0))
    return t.run(found), str(stream()), str(stream()), ds.SeedStream(None, "salt")()
