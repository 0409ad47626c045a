"""Fitted models of libraries that have no plugin. This module does not import crossload."""

import importlib
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

PACKAGES = {"imb": "imblearn", "ce": "category_encoders", "fe": "feature_engine"}
MODULES = {
    "imb": ("", ".combine", ".ensemble", ".over_sampling", ".under_sampling", ".pipeline"),
    "ce": ("",),
    "fe": (
        *(".creation", ".datetime", ".discretisation", ".encoding", ".imputation", ".outliers"),
        *(".pipeline", ".preprocessing", ".scaling", ".selection", ".transformation"),
        *(".wrappers", ".timeseries.forecasting"),
    ),
}
NUMBERS = ["age", "income", "share"]


class Unavailable(Exception):
    """This release has no such model."""


def table(kind, seed, count=160):
    """Return rows of this kind, and two classes of unequal size."""
    random = np.random.RandomState(seed)
    rows = pd.DataFrame(
        {
            "city": random.choice(
                ["Oslo", "Lima", "Pune", "Graz"], count, p=[0.4, 0.3, 0.26, 0.04]
            ),
            "age": random.randint(18, 80, count).astype(float),
            "plan": random.choice(["free", "team", "firm"], count),
            "income": np.round(random.gamma(3, 900, count) + 1, 1),
            "share": np.round(random.uniform(0.01, 0.99, count), 3),
        }
    ).astype({"city": object, "plan": object})
    score = rows.share + 0.4 * (rows.city == "Lima") + random.normal(0, 0.3, count)
    labels = (score > 0.85).astype(int)
    if kind == "gaps":
        rows.loc[::7, "income"] = rows.loc[3::9, "city"] = np.nan
    if kind == "dates":
        for name, step in (("start", 37), ("end", 53)):
            days = pd.to_timedelta(random.randint(0, 900, count) * step, "h")
            rows[name] = (pd.Timestamp("2020-01-01") + days).astype(str).astype(object)
    return rows[NUMBERS] if kind == "numbers" else rows, labels


def _scorer():
    return {"estimator": LogisticRegression(max_iter=300), "cv": 2}


def _settings(name):
    """Return the kind of rows, and the arguments that are needed or that make it do something."""
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    steps = [("scale", StandardScaler()), ("tree", tree)]
    known = {
        "imb_SMOTENC": ("numbers", {"categorical_features": [0]}),
        "imb_KMeansSMOTE": ("numbers", {"cluster_balance_threshold": 0.05}),
        "imb_Pipeline": ("numbers", {"steps": steps}),
        "ce_HashingEncoder": ("table", {"max_process": 1}),
        "fe_ArbitraryDiscretiser": ("table", {"binning_dict": {"age": [0, 30, 50, 200]}}),
        "fe_ArbitraryOutlierCapper": ("table", {"max_capping_dict": {"age": 60}}),
        "fe_ArcsinTransformer": ("table", {"variables": ["share"]}),
        "fe_CombineWithReferenceFeature": (
            "table",
            {"variables_to_combine": ["income"], "reference_variables": ["age"]},
        ),
        "fe_DatetimeFeatures": ("dates", {"variables": ["start"]}),
        "fe_DatetimeSubtraction": ("dates", {"variables": ["end"], "reference": ["start"]}),
        "fe_DecisionTreeDiscretiser": ("table", {"regression": False, "scoring": "roc_auc"}),
        "fe_DecisionTreeEncoder": ("table", {"regression": False, "scoring": "roc_auc"}),
        "fe_DecisionTreeFeatures": ("table", {"regression": False, "features_to_combine": 1}),
        "fe_DropCorrelatedFeatures": ("table", {"threshold": 0.01}),
        "fe_DropConstantFeatures": ("table", {"tol": 0.37}),
        "fe_DropFeatures": ("table", {"features_to_drop": ["age"]}),
        "fe_MathFeatures": ("table", {"variables": NUMBERS, "func": ["sum", "max"]}),
        "fe_MathematicalCombination": ("table", {"variables_to_combine": NUMBERS}),
        "fe_OutlierTrimmer": ("table", {"fold": 2}),
        "fe_Pipeline": ("numbers", {"steps": steps}),
        "fe_RareLabelEncoder": ("table", {"tol": 0.1, "n_categories": 1}),
        "fe_RelativeFeatures": (
            "table",
            {"variables": ["income"], "reference": ["age"], "func": ["div"]},
        ),
        "fe_SelectByInformationValue": ("table", {"variables": ["city", "plan"]}),
        "fe_SklearnTransformerWrapper": ("table", {"transformer": StandardScaler()}),
        "fe_Winsorizer": ("table", {"fold": 1}),
    }
    if name in known:
        return known[name]
    if name.startswith(("fe_Recursive", "fe_SelectByS", "fe_Probe")):
        return "numbers", _scorer()
    if name.startswith("imb_"):
        return "numbers", {"n_estimators": 3} if name.endswith("Classifier") else {}
    return "gaps" if "Imputer" in name or "Missing" in name else "table", {}


def kind_of(name):
    """Return the kind of rows that it takes; "" for a model that is not fitted on such."""
    return _settings(name)[0] if name.partition("_")[0] in PACKAGES else ""


def estimators():
    """Return each public estimator of the three libraries, by the name of its model."""
    found = {}
    for short, package in PACKAGES.items():
        for ending in MODULES[short]:
            try:
                module = importlib.import_module(package + ending)
            except ModuleNotFoundError:
                continue
            members = ((name, getattr(module, name)) for name in getattr(module, "__all__", ()))
            found.update({f"{short}_{n}": one for n, one in members if hasattr(one, "fit")})
    return found


def build(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not kind_of(name):
            return importlib.import_module("_contrib_statistics").MODELS[name]()
        if name not in estimators():
            raise Unavailable(f"this release has no {name.partition('_')[2]}")
        kind, arguments = _settings(name)
        if name == "imb_Pipeline":
            arguments["steps"].insert(1, ("sample", estimators()["imb_SMOTE"](random_state=0)))
        model = estimators()[name](**arguments)
        if hasattr(model, "random_state"):
            model.set_params(random_state=0)
        rows, labels = table(kind, seed=0)
        if hasattr(model, "fit_resample") and not hasattr(model, "predict"):
            model.fit_resample(rows.values, labels.values)
            return model
        return model.fit(rows, labels)
