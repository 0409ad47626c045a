"""Save Keras files as people do, and judge files or their copies, with no crossload.

keras_files.py save FOLDER NAME...    NAME is a function below, with the ending of its file
keras_files.py judge FOLDER COPIES    prints what is wrong with each model of FOLDER, in COPIES
"""

import importlib
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

keras = importlib.import_module("keras") if tf.__version__.startswith("1.") else tf.keras
layers = keras.layers
RANDOM = np.random.RandomState(1)
TEXTS = ["The cat sat", "a dog, a CAT!", "nothing else"]
FACTOR = 3.0


class Scale(layers.Layer):
    def __init__(self, start=2.0, **others):
        super().__init__(**others)
        self.start = start

    def build(self, shape):
        self.factor = self.add_weight(name="factor", shape=(int(shape[-1]),), initializer="uniform")

    def call(self, x):
        return x * (self.factor + self.start)

    def get_config(self):
        return {**super().get_config(), "start": self.start}


def quartic(true, predicted):
    return tf.reduce_mean((true - predicted) ** 4, axis=-1)


def digamma(x):
    return tf.cumsum(x, 1) * tf.math.digamma(x * x + 1)


OWN = {"Scale": Scale, "quartic": quartic, "digamma": digamma}


def sequential(shape, *inner):
    return keras.models.Sequential([layers.Activation("linear", input_shape=shape), *inner])


def stack(shape, *inner, optimizer="adam", loss="mse"):
    model = sequential(shape, *inner, layers.Dense(3))
    model.compile(optimizer, loss, metrics=["mae"])
    return model


def dense():
    return stack((4,), layers.Dense(5, activation="relu"), layers.BatchNormalization())


def uncompiled():
    return sequential((4,), layers.Dense(3))


def hard_sigmoid():
    return sequential((4,), layers.Dense(3, activation="hard_sigmoid"))


def text():
    inner = layers.Bidirectional(layers.LSTM(3, recurrent_activation="hard_sigmoid"))
    return stack((None,), layers.Embedding(5, 3, mask_zero=True), inner, optimizer="rmsprop")


def stateful():
    rows = layers.Input(batch_shape=(6, 3, 2))
    return keras.models.Model(rows, layers.GRU(3, stateful=True)(rows))


def two_heads():
    image, words = layers.Input((6, 6, 1), name="image"), layers.Input((4,), name="words")
    base = sequential((6, 6, 1), layers.Conv2D(2, 3), layers.Flatten())
    base.trainable = False
    both = layers.concatenate([base(image), layers.Flatten()(layers.Embedding(5, 2)(words))])
    kind = layers.Dense(3, activation="softmax", name="kind")(both)
    model = keras.models.Model([image, words], [kind, layers.Dense(1, name="size")(both)])
    losses = {"kind": "categorical_crossentropy", "size": "mean_absolute_error"}
    metrics = {"kind": "accuracy"} if hasattr(keras, "ops") else ["accuracy"]
    model.compile("adamax", losses, loss_weights={"kind": 1.0, "size": 0.3}, metrics=metrics)
    return model


def decaying():
    optimizers = getattr(keras.optimizers, "legacy", keras.optimizers)
    return stack((4,), optimizer=optimizers.SGD(0.1, momentum=0.9, decay=0.5), loss="logcosh")


def encoder_decoder():
    source, target = layers.Input((None, 2)), layers.Input((None, 2))
    _, *state = layers.LSTM(3, return_state=True)(source)
    steps = layers.LSTM(3, return_sequences=True)(target, initial_state=state)
    return keras.models.Model([source, target], layers.TimeDistributed(layers.Dense(2))(steps))


def masked_decoder():
    source, target, tags = (layers.Input((5,)) for _ in range(3))
    embedded = [layers.Embedding(5, 2, mask_zero=True)(one) for one in (source, target, tags)]
    state = layers.GRU(3)(layers.concatenate([embedded[0], embedded[2]]))
    return keras.models.Model(
        [source, target, tags], layers.GRU(3)(embedded[1], initial_state=state)
    )


def scheduled():
    rate = keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)
    return stack((4,), optimizer=keras.optimizers.Adam(rate), loss=keras.losses.Huber(0.5))


def added_loss():
    rows = layers.Input((4,))
    model = keras.models.Model(rows, layers.Dense(3)(rows))
    model.add_loss(tf.reduce_mean(layers.Dense(2)(rows) ** 2))
    return model


def rare_branch():
    tail = layers.Lambda(lambda x: x + tf.cumsum(tf.nn.relu(x - 1000.0), 1, reverse=True))
    return sequential((4,), tail, layers.Dense(3))


def sampling():
    rows = layers.Input((4,))
    return keras.models.Model(rows, layers.Dropout(0.5)(layers.Dense(3)(rows), training=True))


def operators():
    rows = layers.Input((4, 2))
    x = layers.Dense(2)(rows)
    x = tf.reshape(tf.concat([x, 1.0 - rows[..., :1]], -1), [tf.shape(rows)[0], 12])
    return keras.models.Model(rows, tf.nn.l2_normalize(x, -1) + tf.reduce_mean(x, 1, keepdims=True))


def traced_lambda():
    return stack((4, 2), layers.Lambda(lambda x: tf.reduce_sum(x[:, 1:] / 127.5 - 1, axis=1)))


def global_lambda():
    return stack((4,), layers.Lambda(lambda x: x * FACTOR))


def named_lambda():
    return stack((4,), layers.Lambda(digamma))


def untraced_lambda():
    return stack((4,), layers.Lambda(lambda x: tf.math.digamma(x * x + 1), name="rare"))


def custom():
    return stack((4,), Scale(1.5), loss=quartic)


def rows_for(model):
    has_words = any(isinstance(layer, layers.Embedding) for layer in model.layers)
    shapes = [
        [6, *(size or 5 for size in tf.TensorShape(one.shape).as_list()[1:])]
        for one in model.inputs
    ]
    return [
        RANDOM.randint(0, 5, shape).astype("float32")
        if has_words and len(shape) == 2
        else RANDOM.normal(size=shape).astype("float32")
        for shape in shapes
    ]


def one_or_all(arrays):
    return arrays[0] if len(arrays) == 1 else list(arrays)


def predicted(model, rows):
    found = model.predict_on_batch(one_or_all(rows))
    return [np.array(one) for one in (found if isinstance(found, list) else [found])]


def save(folder, name):
    path, kind = folder / name, name.partition(".")[0].partition("-")[0]
    if kind == "tokenizer":
        words = keras.preprocessing.text.Tokenizer(5, oov_token="?")
        words.fit_on_texts(TEXTS)
        path.write_bytes(pickle.dumps(words))
        return {"sequences": words.texts_to_sequences(TEXTS)}
    model = globals()[kind]()
    rows, truth = rows_for(model), {}
    if getattr(model, "optimizer", None):
        targets = [RANDOM.uniform(size=one.shape) for one in predicted(model, rows)]
        for _ in range(3):
            model.train_on_batch(one_or_all(rows), one_or_all(targets))
        targets = [-one for one in targets]  # a new optimizer would follow these at once
        truth["targets"] = [one.tolist() for one in targets]
    if path.suffix == ".pkl":
        twin = globals()[kind]()
        path.write_bytes(pickle.dumps({"twin": twin, "model": model, "labels": TEXTS}))
        model = pickle.loads(path.read_bytes())["model"]
    elif "weights" in name:
        model.save_weights(str(path))
        if "alone" not in name:
            (folder / f"{kind}.json").write_text(model.to_json())
    else:
        model.save(str(path))
        model = keras.models.load_model(str(path), OWN) if "lambda" not in name else model
    truth.update(
        rows=[one.tolist() for one in rows],
        answers=[one.tolist() for one in predicted(model, rows)],
    )
    if "targets" in truth:
        model.train_on_batch(one_or_all(rows), one_or_all(targets))
        truth["trained"] = model.get_weights()[-1].tolist()
    return truth


def fault_of(path, truth):
    if path.suffix == ".pkl":
        model = pickle.loads(path.read_bytes())
        if "sequences" in truth:
            return "" if model.texts_to_sequences(TEXTS) == truth["sequences"] else "answers"
        model = model["model"]
    elif "weights" in path.name and path.suffix != ".keras":
        kind = path.name.partition(".")[0].partition("-")[0]
        beside = path.with_name(f"{kind}.json")
        model = (
            keras.models.model_from_json(beside.read_text())
            if beside.exists()
            else globals()[kind]()
        )
        model.load_weights(str(path))
    else:
        model = keras.models.load_model(str(path), OWN)
    rows = [np.array(one, "float32") for one in truth["rows"]]
    pairs = zip(predicted(model, rows), truth["answers"])
    if not all(np.allclose(*pair, rtol=1e-4, atol=1e-5) for pair in pairs):
        return "answers"
    if "targets" not in truth or "weights" in path.name:
        return ""
    model.train_on_batch(one_or_all(rows), one_or_all([np.array(t) for t in truth["targets"]]))
    # Only the last bias: Keras 2 updates an embedding by another rule.
    return "" if np.allclose(model.get_weights()[-1], truth["trained"], atol=1e-4) else "training"


def main(command, folder, *rest):
    folder, truths = Path(folder), Path(f"{folder}.truth.json")
    if command == "save":
        folder.mkdir(parents=True)
        truths.write_text(json.dumps({name: save(folder, name) for name in rest}))
        return
    faults = {}
    for name, truth in json.loads(truths.read_text()).items():
        path = Path(rest[0], name)
        path = path if path.exists() else path.with_suffix(".keras")
        try:
            faults[name] = fault_of(path, truth) if path.exists() else "absent"
        except Exception as error:
            faults[name] = f"raises {type(error).__name__}"
    print(f"faults: {json.dumps(faults)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
