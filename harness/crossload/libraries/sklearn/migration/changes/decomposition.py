"""`sklearn.decomposition`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    renamed,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

DICTIONARY = "DictionaryLearning MiniBatchDictionaryLearning"
SPARSE_PCA = "SparsePCA MiniBatchSparsePCA"
ONLINE = "MiniBatchDictionaryLearning"

added("0.20", DICTIONARY, positive_code=False, positive_dict=False)
added("0.20", "SparseCoder", positive_code=False)
respelled("0.20", "LatentDirichletAllocation", "learning_method", {None: "online"})
dropped("0.21", "LatentDirichletAllocation", "n_topics _n_components")
added("0.22", f"{DICTIONARY} SparseCoder", transform_max_iter=1000)


@step("0.22", SPARSE_PCA, needs="components_")
def components_are_normalized(old: Stored) -> None:
    if not old.get("normalize_components"):
        old.refuse(
            "with normalize_components=False it scaled its output by the batch,"
            " which scikit-learn 0.22 no longer does"
        )


derived("0.23", SPARSE_PCA, "components_", n_components_=lambda old: len(old["components_"]))
dropped("0.24", SPARSE_PCA, "normalize_components")
added("0.24", "FactorAnalysis", rotation=None)
added("0.24", "NMF", regularization="both")
renamed("0.24", "SparseCoder", components_="dictionary")
dropped("0.24", "SparseCoder", "n_components")
added("1.0", "KernelPCA", iterated_power="auto")
renamed("1.0", "KernelPCA", lambdas_="eigenvalues_", alphas_="eigenvectors_")
added("1.0", "NMF", alpha_W=0.0, alpha_H="same")


@step("1.0", "NMF", needs="components_")
def store_checked_parameters(old: Stored) -> None:
    losses = {"frobenius": 2, "kullback-leibler": 1, "itakura-saito": 0}
    old.add(_n_components=len(old["components_"]))
    old.add(_beta_loss=losses.get(old["beta_loss"], old["beta_loss"]))


@step("1.2", "NMF")
def penalties_scale_with_the_data(old: Stored) -> None:
    """`transform` solves for W, whose penalty is now multiplied by the number of features."""
    alpha = old.get("alpha", "deprecated")
    if alpha != "deprecated" and alpha != 0 and "components_" in old:
        on_w = old.is_one_of("regularization", "both", "transformation", "deprecated")
        old["alpha_W"] = alpha / old["components_"].shape[1] if on_w else 0.0
    old.drop("alpha", "regularization")


respelled("1.1", "NMF", "init", {"warn": None})
added("1.1", "PCA TruncatedSVD", n_oversamples=10, power_iteration_normalizer="auto")
added("1.1", ONLINE, max_iter=None, callback=None, tol=1e-3, max_no_improvement=10)
renamed("1.1", ONLINE, inner_stats_="_inner_stats", random_state_="_random_state")
renamed("1.1", ONLINE, iter_offset_="n_steps_")


@step("1.1", ONLINE, needs="components_")
def state_for_partial_fit(old: Stored) -> None:
    from sklearn.utils import check_random_state

    old.add(_n_components=len(old["components_"]), _fit_algorithm=f"lasso_{old['fit_algorithm']}")
    old.add(_random_state=check_random_state(old["random_state"]))


added("1.2", "FastICA", whiten_solver="svd")
added("1.2", "MiniBatchSparsePCA", max_iter=None, tol=1e-3, max_no_improvement=10)
dropped("1.2", "PCA", "n_features_")
added("1.3", "DictionaryLearning", callback=None)
respelled("1.3", "FastICA", "whiten", {True: "arbitrary-variance", "warn": "arbitrary-variance"})
respelled("1.3", ONLINE, "batch_size", {"warn": 3})
derived(
    "1.3",
    "KernelPCA",
    "X_fit_",
    gamma_=lambda old: 1 / old["X_fit_"].shape[1] if old["gamma"] is None else old["gamma"],
)


@step("1.3", ONLINE, needs="_inner_stats")
def split_inner_statistics(old: Stored) -> None:
    old["_A"], old["_B"] = old["_inner_stats"]
    old.drop("_inner_stats")


@step("1.2", DICTIONARY)
def transform_alpha_was_one(old: Stored) -> None:
    """It now defaults to `alpha`."""
    is_used = old["transform_algorithm"] in ("lasso_lars", "lasso_cd", "threshold")
    if old["transform_alpha"] is None and is_used and old["alpha"] != 1:
        old["transform_alpha"] = 1.0


dropped("1.4", f"{ONLINE} MiniBatchSparsePCA", "n_iter")
respelled("1.4", f"{ONLINE} MiniBatchSparsePCA", "max_iter", {None: 1000})
# The default of 1.4 and 1.5 warns at each `transform`, so a copy for 1.5 needs the step too.
respelled("1.5", "NMF MiniBatchNMF", "n_components", {"warn": None})
respelled("1.6", "NMF MiniBatchNMF", "n_components", {"warn": None})
derived("1.8", "SparseCoder", "dictionary", n_components_=lambda old: len(old["dictionary"]))
