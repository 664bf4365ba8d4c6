"""Each application's layers, by a digest of their classes, settings, order, connections and weights' names."""

import hashlib
import json

import numpy as np

_SETTINGS = (
    *("name", "filters", "units", "kernel_size", "pool_size", "strides", "padding", "activation", "use_bias"),
    *("epsilon", "momentum", "scale", "axis", "max_value", "arguments", "cropping", "rate", "batch_input_shape"),
)


def _for_inference(name):
    """The case with a fixed learning phase, which builds far fewer ops."""

    def case(tf, t):
        tf.keras.backend.set_learning_phase(0)
        return globals()[name](tf, t)

    return case


def _plain(value):
    return value.tolist() if hasattr(value, "tolist") else dict(value)


def _digest(t, model):
    t.skip_names()
    lines = [
        [type(layer).__name__, list(map(layer.get_config().get, _SETTINGS)), [w.name for w in layer.weights]]
        for layer in model.layers
    ]
    calls = [each["inbound_nodes"] for each in model.get_config()["layers"]]
    digests = [hashlib.sha256(json.dumps(each, default=_plain).encode()).hexdigest()[:12] for each in (lines, calls)]
    return model.name, len(lines), model.count_params(), str(model.output.shape), digests


def vgg(tf, t):
    apps = tf.keras.applications
    return _digest(t, apps.VGG16(weights=None, classes=3)), _digest(t, apps.VGG19(False, None, pooling="max"))


def resnet(tf, t):
    return _digest(t, tf.keras.applications.ResNet50(weights=None))


def resnet_v2(tf, t):
    return _digest(t, tf.keras.applications.ResNet50V2(False, None, tf.keras.Input([40, 40, 3]), pooling="avg"))


def densenet(tf, t):
    return _digest(t, tf.keras.applications.DenseNet121(weights=None))


def xception(tf, t):
    return _digest(t, tf.keras.applications.Xception(weights=None))


def inception(tf, t):
    return _digest(t, tf.keras.applications.InceptionV3(weights=None))


def inception_resnet(tf, t):
    return _digest(t, tf.keras.applications.InceptionResNetV2(weights=None))


def mobilenet(tf, t):
    return _digest(t, tf.keras.applications.MobileNet((33, 33, 1), 0.25, weights=None))


def mobilenet_v2(tf, t):
    return _digest(t, tf.keras.applications.MobileNetV2((97, 96, 3), 1.3, weights=None))


def nasnet(tf, t):
    return _digest(t, tf.keras.applications.NASNetMobile(weights=None))


def pixels(tf, t):
    t.skip_names()
    apps, x = tf.keras.applications, t.random.randint(0, 256, (1, 3, 2, 3))
    homes = apps.resnet50, apps.densenet, apps.mobilenet_v2
    arrays = [home.preprocess_input(x, data_format=f) for home in homes for f in ("channels_last", "channels_first")]
    return arrays, apps.densenet.preprocess_input(t.feed(x, np.float32))


def refusals(tf, t):
    t.skip_names()
    apps = tf.keras.applications
    attempts = (
        lambda: apps.VGG16(weights="no such file"),
        lambda: apps.VGG16(classes=10),
        lambda: apps.VGG16(input_shape=(64, 64, 3)),
        lambda: apps.Xception(False, None, input_shape=(32, 32, 3)),
        lambda: apps.MobileNet(alpha=0.3),
        lambda: apps.vgg16.decode_predictions(np.ones((1, 3))),
    )
    return [t.raises(each) for each in attempts]
