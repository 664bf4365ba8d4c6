import numpy as np


def _codes(tf, t, *extents, low=-1.3, high=2.1):
    return tf.quantize(t.uniform(*extents, low=low, high=high), low, high, tf.quint8, "MIN_FIRST")


def _narrowed(tf, wide):
    ops = tf.raw_ops
    low, high = ops.RequantizationRange(input=wide[0], input_min=wide[1], input_max=wide[2])
    ends = {"input": wide[0], "input_min": wide[1], "input_max": wide[2], "out_type": tf.quint8}
    return ops.Requantize(requested_output_min=low, requested_output_max=high, **ends), ops.QuantizeDownAndShrinkRange(
        **ends
    )


def there_and_back(tf, t):
    t.skip_names()
    x, found = t.feed([-7.0, -2.5, -0.5, 0.0, 0.3, 0.5, 1.5, 2.5, 4.4, 100.5, 300.0]), []
    for kind in (tf.quint8, tf.qint8, tf.quint16, tf.qint16):
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
            for low, high in ((-3.0, 5.0), (0.0, 255.0)):
                codes = tf.quantize(x, low, high, kind, mode)
                found += [codes, tf.dequantize(*codes, mode=mode)]
    return (
        found,
        tf.quantize_v2(x, -128.0, 127.0, tf.qint8, "SCALED", round_mode="HALF_TO_EVEN"),
        tf.quantize(x, 0, 0, tf.quint8),
    )


def rounding_as_floats(tf, t):
    x = t.uniform(9, low=-2, high=3)
    v2 = tf.quantization.quantize_and_dequantize
    found = [
        v2(x, 0, 0, num_bits=4),
        v2(x, -1, 1, range_given=True, round_mode="HALF_UP", narrow_range=True),
        v2(x, 0, 2, signed_input=False, num_bits=3, range_given=True),
        tf.raw_ops.QuantizeAndDequantizeV3(input=x, input_min=-2, input_max=0.5, num_bits=5),
    ]
    return found, t.gradients(found[0], x)


def products(tf, t):
    ops = tf.raw_ops
    a, b, image, kernel = (
        _codes(tf, t, 3, 5),
        _codes(tf, t, 4, 5, low=-0.2),
        _codes(tf, t, 1, 5, 4, 2),
        _codes(tf, t, 3, 3, 2, 2),
    )
    product = ops.QuantizedMatMul(a=a[0], b=b[0], min_a=a[1], max_a=a[2], min_b=b[1], max_b=b[2], transpose_b=True)
    convolved = tf.nn.quantized_conv2d(image[0], kernel[0], *image[1:], *kernel[1:], [1, 2, 2, 1], "SAME")
    return (
        product,
        convolved,
        _narrowed(tf, product),
        _narrowed(tf, convolved),
        tf.dequantize(*product, mode="MIN_FIRST"),
    )


def elementwise(tf, t):
    ops, x, found = tf.raw_ops, _codes(tf, t, 3, 4), []
    for extents in ((3, 4), (4,), ()):
        y = _codes(tf, t, *extents, low=-4.0, high=0.7)
        given = {"x": x[0], "y": y[0], "min_x": x[1], "max_x": x[2], "min_y": y[1], "max_y": y[2]}
        found += [ops.QuantizedAdd(**given), ops.QuantizedMul(**given)]
    bias, wide = _codes(tf, t, 4, high=0.4), _codes(tf, t, 8, low=-9.0, high=9.0)
    ends = {"min_input": x[1], "max_input": x[2], "min_bias": bias[1], "max_bias": bias[2]}
    found.append(ops.QuantizedBiasAdd(input=x[0], bias=bias[0], out_type=tf.qint32, **ends))
    return found, [
        each(features=wide[0], min_features=wide[1], max_features=wide[2])
        for each in (ops.QuantizedRelu, ops.QuantizedRelu6)
    ]


def images(tf, t):
    ops, x, other = tf.raw_ops, _codes(tf, t, 1, 5, 4, 2), _codes(tf, t, 1, 1, 4, 2, high=5.0)
    statistics = {}
    for name, low in (("m", -1.0), ("v", 0.5), ("beta", -1.0), ("gamma", 0.1)):
        statistics.update(zip((name, name + "_min", name + "_max"), _codes(tf, t, 2, low=low)))
    return (
        [pool(*x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME") for pool in (tf.nn.quantized_max_pool, tf.nn.quantized_avg_pool)],
        ops.QuantizedReshape(tensor=x[0], shape=[-1, 8], input_min=x[1], input_max=x[2]),
        tf.quantized_concat(1, *zip(x, other)),
        ops.QuantizedInstanceNorm(x=x[0], x_min=x[1], x_max=x[2]),
        ops.QuantizedResizeBilinear(images=x[0], size=[3, 7], min=x[1], max=x[2]),
        ops.QuantizedBatchNormWithGlobalNormalization(
            t=x[0],
            t_min=x[1],
            t_max=x[2],
            out_type=tf.qint32,
            variance_epsilon=0.01,
            scale_after_normalization=True,
            **statistics,
        ),
    )


def arrays_that_name_their_type(tf, t):
    codes = np.array([(3,), (-4,)], tf.qint8.as_numpy_dtype)
    constant, fed = tf.constant(codes), tf.placeholder(tf.qint8)
    return str(codes.dtype), constant.dtype, constant, t.run(tf.dequantize(fed, -1, 1), {fed: codes})


def mistakes(tf, t):
    t.skip_names()
    x = t.uniform(2)
    return [
        t.raises(lambda: t.run(tf.quantize(x, 1.0, 0.0, tf.quint8))),
        t.raises(lambda: t.run(tf.quantize(x, 0.0, 1.0, tf.quint8, round_mode="HALF_TO_EVEN"))),
        t.raises(lambda: tf.quantize(x, 0.0, 1.0, tf.quint8, "MIN_LAST")),
        t.raises(lambda: tf.quantize(x, [0.0], 1.0, tf.quint8)),
        t.raises(lambda: tf.quantize(x, 0.0, 1.0, tf.uint8)),
        tf.dequantize(tf.constant(np.arange(3), tf.quint8), 0, 1),
    ]
