"""Build and train a small Keras model from one expression, in any release."""

import re

import numpy as np
import tensorflow as tf

keras = tf.keras
WORDS = ["a", "b", "c"]
#: By a pattern of the release, the ending of the file and the expression.
IMPOSSIBLE = {
    r"^3.*block/": "Keras 3 allows no / in a name",
    r"^3\.0.*(AlphaDropout|SpectralNormalization)": "Keras 3.0 cannot train it",
    r"^3\.0\S+ \.h5 (Bidirectional|application|\w+(Head|Query)Attention|RNN\(\[|Random(Bri|Rot))": (
        "Keras 3.0 cannot save it as HDF5"
    ),
    r"^2\.15\S+  SpectralNormalization": "TensorFlow 2.15 cannot save it as a SavedModel",
    r"^2\S+ \.h5 .*vectorizer|^2\.4\S+ \.h5 .*Lookup": "HDF5 cannot hold its vocabulary",
}


class Missing(Exception):
    """This release lacks the layer, or does not allow its use."""


def rows_for(model, random, count=8):
    def rows(tensor):
        shape, dtype = (count, *tensor.shape[1:]), tf.as_dtype(tensor.dtype)
        if dtype == tf.string:
            return tf.constant(random.choice([*WORDS, "b a", "unseen"], shape))
        values = random.normal(size=shape) if dtype.is_floating else random.randint(0, 5, shape)
        if len(shape) == 3:
            values[::3, -1] = 0  # padding
        return values.astype(dtype.as_numpy_dtype)

    found = [rows(tensor) for tensor in model.inputs]
    return found if len(found) > 1 else found[0]


def build(source, suffix):
    release = keras.version() if hasattr(keras, "ops") else tf.__version__
    for pattern, reason in IMPOSSIBLE.items():
        if re.search(pattern, f"{release} {suffix} {source}"):
            raise Missing(reason)
    layers, inputs = keras.layers, []
    tf.random.set_seed(0)

    def x(*shape, dtype="float32"):
        inputs.append(keras.Input(shape, dtype=dtype))
        return inputs[-1]

    def vectorizer():
        layer = names["TextVectorization"](output_sequence_length=3)
        layer.adapt(WORDS)
        return layer

    def application(name):
        base = getattr(keras.applications, name)(
            include_top=False, weights=None, input_shape=(32, 32, 3)
        )
        for layer in base.layers:  # with the initial statistics, its activations would vanish
            if isinstance(layer, layers.BatchNormalization):
                layer.momentum = 0.0 if "Mobile" in name else 0.9
        return base(x(32, 32, 3))

    experimental = getattr(layers, "experimental", None)
    homes = filter(None, (getattr(experimental, "preprocessing", None), experimental, layers))
    names = {name: getattr(home, name) for home in homes for name in dir(home)}
    names.update(
        x=x,
        ids=lambda *shape: x(*shape, dtype="int64"),
        text=lambda: x(1, dtype="string"),
        looked_up=lambda ids: layers.GlobalAveragePooling1D()(layers.Embedding(9, 2)(ids)),
        shared=lambda layer: layers.Concatenate()([layer(x(4)), layer(x(4))]),
        vectorizer=vectorizer,
        application=application,
        Sequential=keras.Sequential,
        WORDS=WORDS,
    )
    try:
        features = eval(source, names)
    except NameError as error:
        raise Missing(str(error)) from None
    model = keras.Model(inputs, layers.Dense(3)(layers.Flatten()(features)))
    model.compile("adam", "mse", metrics=["mae"], run_eagerly=True)
    random = np.random.RandomState(0)
    model.train_on_batch(rows_for(model, random), random.normal(size=(8, 3)))
    model.run_eagerly = False
    return model
