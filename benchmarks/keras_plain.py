"""The ground truth for Keras files, with no crossload. It imports TensorFlow once, and forks.

keras_plain.py save FOLDER PATTERN    the models of the label `keras` whose file names match
keras_plain.py answer FOLDER          in the writer: call and train each file
keras_plain.py load FOLDER [COPIES]   in the reader: print what is wrong with each file or copy
keras_plain.py large FILE MEGABYTES   one trained model of that size
"""

import contextlib
import json
import multiprocessing
import re
import sys
from pathlib import Path

CASES = Path(__file__).parent.parent / "matrix/cases"
sys.path.insert(0, str(CASES))

import _keras_models as models  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

keras, load_model = models.keras, models.keras.models.load_model


def sources():
    text = (CASES / "keras_layers.py").read_text()
    return dict(re.findall(r'([A-Za-z]\w*?)"\W+source\W+?"(.+)"', text.replace("keras_zip_", "")))


def file_names():
    release = tuple(map(int, tf.__version__.split(".")[:2]))
    endings = {"h5": ".h5", "savedmodel": "" if release < (2, 16) else None}
    endings["zip"] = ".keras" if release >= (2, 15) else None
    return [f"{k}_{n}{end}" for k, end in endings.items() if end is not None for n in sources()]


def answers_of(model):
    """On other rows than crossload's, before and after a step of training."""
    random, found = np.random.RandomState(7), {}
    rows = models.rows_for(model, random, 5)
    found["answers"] = np.array(model.predict_on_batch(rows))
    with contextlib.suppress(Exception):
        model.run_eagerly = True
        found["loss"] = np.ravel(model.train_on_batch(rows, random.normal(size=(5, 3))))[0]
    return found


def save(path):
    with contextlib.suppress(models.Missing):
        model = models.build(sources()[path.stem.partition("_")[2]], path.suffix)
        model.save(str(path))
        np.savez(truth_of(path), **answers_of(model))
        answer(path)  # where its release can load it, the file is what counts


def answer(path):
    with contextlib.suppress(Exception):
        unsafe = {"safe_mode": False} if path.suffix == ".keras" else {}
        np.savez(truth_of(path), **answers_of(load_model(str(path), **unsafe)))


def truth_of(path):
    return f"{path.parent}.truth/{path.stem}.npz"


def fault_of(original, path):
    if not path.exists():
        return "absent"
    try:
        before, after = np.load(truth_of(original)), answers_of(load_model(str(path)))
    except Exception as error:
        return f"raises {type(error).__name__}"
    scale = max(1, abs(before["answers"]).max())
    if not np.allclose(before["answers"], after["answers"], rtol=1e-4, atol=1e-5 * scale):
        return "answers differently"
    return (
        "does not train" if "loss" in before and not np.isfinite(after.get("loss", np.nan)) else ""
    )


def for_each(function, arguments):
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        return pool.starmap(function, arguments, chunksize=1)


def large(path, megabytes):
    wide = [keras.layers.Dense(2500, "relu") for _ in range(int(megabytes) // 25)]
    model = keras.Sequential([keras.Input((2500,)), *wide, keras.layers.Dense(3)])
    model.compile(keras.optimizers.legacy.SGD(), "mse")  # with no state, the file is all weights
    model.train_on_batch(np.ones((2, 2500)), np.ones((2, 3)))
    model.save(str(path))


def main(command, folder, other=None):
    folder = Path(folder)
    if command == "large":
        large(folder, other)
    elif command == "save":
        for made in (folder, Path(f"{folder}.truth")):
            made.mkdir(parents=True)
        for_each(save, [[folder / name] for name in file_names() if re.search(other, name)])
    elif command == "answer":
        for_each(answer, [[path] for path in folder.iterdir()])
    else:
        paths = sorted(folder.iterdir())
        copies = [Path(other, p.stem + (p.suffix or ".keras")) if other else p for p in paths]
        faults = for_each(fault_of, list(zip(paths, copies)))  # noqa: B905
        print(json.dumps({path.stem: faults[at] for at, path in enumerate(paths)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
