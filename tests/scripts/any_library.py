"""Save models, or print their answers, with no crossload: any_library.py save|ask FOLDER NAME..."""

import importlib
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

random = np.random.RandomState(0)
X, NEW = random.randn(200, 3), random.randn(7, 3)
Y = X @ [1.5, -2, 0.5] + random.randn(200)
PORTS = pd.DataFrame({"port": random.choice(list("aabbbbc"), 200), "tons": X[:, 0]})
SALES = pd.Series(50 + Y[:80].cumsum(), pd.date_range("2015-01-04", periods=80, freq="W"))
WORDS = [random.choice(list("abcdefghijkl"), 9).tolist() for _ in range(60)]
GAIN, KNOTS = 3.0, np.linspace(100, 200, 9)


def get(dotted):
    module, _, name = dotted.rpartition(".")
    return getattr(importlib.import_module(module), name)


def pipeline(*steps):
    return get("sklearn.pipeline.make_pipeline")(*steps, get("sklearn.linear_model.Ridge")())


def rare_labels():
    rare = get("feature_engine.encoding.RareLabelEncoder")(tol=0.2, n_categories=1)
    return pipeline(rare, get("feature_engine.encoding.OrdinalEncoder")()).fit(PORTS, Y)


def online():
    model = (
        get("river.preprocessing.StandardScaler")() | get("river.linear_model.LinearRegression")()
    )
    return learned(model, X, Y)


def hoeffding():
    model = get("river.tree.HoeffdingTreeClassifier")(grace_period=30, delta=0.1)
    return learned(model, X, Y > 0)


def learned(model, rows, targets):
    for row, target in zip(rows.tolist(), targets.tolist()):
        model.learn_one(dict(zip("abc", row)), target)
    return model


def after_more_rows(model):
    model = learned(model, -X, Y > 1)
    return [model.predict_proba_one(dict(zip("abc", row)))[True] for row in X.tolist()]


def doubling():
    class Doubler(get("sklearn.base.BaseEstimator"), get("sklearn.base.TransformerMixin")):
        def fit(self, rows, targets=None):
            return self

        def transform(self, rows):
            return rows * 2

    return pipeline(Doubler()).fit(X, Y)


def squashing():
    def squash(limit):
        return lambda rows: np.clip(rows * GAIN, -limit, limit)

    return pipeline(get("sklearn.preprocessing.FunctionTransformer")(squash(2.5))).fit(X, Y)


def documents():
    tagged = get("gensim.models.doc2vec.TaggedDocument")
    return [tagged(words, [number]) for number, words in enumerate(WORDS)]


def trees():
    return get("catboost.CatBoostRegressor")(5, depth=3, verbose=0, allow_writing_files=False)


def forest():
    return get("sklearn.ensemble.RandomForestRegressor")(3, max_depth=3, random_state=0).fit(X, Y)


def predictions(model):
    return model.predict(NEW)


#: How each is made, and how it is asked.
MODELS = {
    "ols.pkl": (
        lambda: get("statsmodels.api.OLS")(Y, X).fit(),
        lambda model: [*model.predict(NEW), *model.conf_int().ravel()],
    ),
    "sarimax.pkl": (
        lambda: get("statsmodels.api.tsa").SARIMAX(SALES, order=(1, 1, 1), trend="c").fit(disp=0),
        lambda model: model.get_forecast(4).predicted_mean,
    ),
    "density.pkl": (
        lambda: get("scipy.stats.gaussian_kde")(Y, weights=1 + X[:, 0] ** 2),
        lambda model: model(NEW[:, 0]),
    ),
    "rare_labels.pkl": (rare_labels, lambda model: model.predict(PORTS[::-9])),
    "clusters.pkl": (
        lambda: get("hdbscan.HDBSCAN")(10, prediction_data=True).fit(X + 9 * (X[:, :1] > 0)),
        lambda model: get("hdbscan.approximate_predict")(model, NEW),
    ),
    "texts.pkl": (
        lambda: PORTS[["port"]].astype("string"),
        lambda table: (table.port + table.port).str.len(),
    ),
    "bundle.pkl": (
        lambda: {"settings": get("settings.Settings")(scale=2.5), "model": pipeline().fit(X, Y)},
        lambda bundle: (
            bundle["model"].predict(NEW) * bundle["settings"].dict(exclude_unset=True)["scale"]
        ),
    ),
    "boosting.pkl": (
        lambda: get("sklearn.ensemble.GradientBoostingRegressor")(n_estimators=3).fit(X, Y),
        predictions,
    ),
    "online.pkl": (online, lambda model: [model.predict_one(dict(zip("abc", r))) for r in NEW]),
    "hoeffding.pkl": (hoeffding, after_more_rows),
    "doubler.cloudpickle": (doubling, predictions),
    "surface.pkl": (
        lambda: get("scipy.interpolate.interp2d")(KNOTS, KNOTS, np.outer(KNOTS, KNOTS)),
        lambda model: model(KNOTS + 1, KNOTS + 1),
    ),
    "spline.pkl": (
        lambda: get("scipy.interpolate.CubicSpline")(KNOTS, Y[:9]),
        lambda model: model(KNOTS + 1),
    ),
    "turn.pkl": (
        lambda: get("scipy.spatial.transform.Rotation").from_rotvec(X[0]),
        lambda model: model.apply(NEW),
    ),
    "words.gz": (
        lambda: get("gensim.models.Doc2Vec")(documents(), vector_size=8, min_count=1, workers=1),
        lambda model: model.wv["c"],
    ),
    "graph.pkl": (lambda: get("networkx.karate_club_graph")(), lambda graph: list(graph[3])),
    "words.model": (
        lambda: get("gensim.models.Word2Vec")(WORDS, vector_size=8, min_count=1, workers=1),
        lambda model: model.wv["c"],
    ),
    "squash.dill": (squashing, predictions),
    "squash.cloudpickle": (squashing, predictions),
    "forest.skops": (forest, predictions),
    "forest.onnx": (forest, lambda session: session.run(None, {"X": np.float32(NEW)})),
    "trees.cbm": (lambda: trees().fit(X, Y), predictions),
    "trees.pkl": (
        lambda: get("sklearn.pipeline.make_pipeline")(
            get("sklearn.preprocessing.StandardScaler")(), trees()
        ).fit(X, Y),
        predictions,
    ),
}


def save(model, path):
    if path.stem == "words":
        model.save(str(path), sep_limit=0)
    elif path.suffix == ".cbm":
        model.save_model(str(path))
    elif path.suffix == ".onnx":
        path.write_bytes(get("skl2onnx.to_onnx")(model, np.float32(X[:1])).SerializeToString())
    else:
        module = {".pkl": "pickle", ".skops": "skops.io"}.get(path.suffix, path.suffix[1:])
        path.write_bytes(importlib.import_module(module).dumps(model))


def load(path):
    if path.stem == "words":
        return get("gensim.utils.SaveLoad").load(str(path))
    if path.suffix == ".cbm":
        return get("catboost.CatBoost")().load_model(str(path))
    if path.suffix == ".onnx":
        return get("onnxruntime.InferenceSession")(str(path))
    if path.suffix == ".skops":
        return get("skops.io.load")(path, get("skops.io.get_untrusted_types")(file=path))
    return (get("dill.loads") if path.suffix == ".dill" else pickle.loads)(path.read_bytes())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.path.append(".")
    folder, answers = Path(sys.argv[2]), {}
    folder.mkdir(exist_ok=True)
    for name in sys.argv[3:]:
        if sys.argv[1] == "save":
            save(MODELS[name][0](), folder / name)
        try:
            answers[name] = np.asarray(MODELS[name][1](load(folder / name)), float).ravel().tolist()
        except Exception as error:
            answers[name] = repr(error)
    np.save("rows.npy", X[:40])
    PORTS[:60].to_csv("ports.csv", index=False)
    Path("answers.json").write_text(json.dumps(answers))
