"""Clustering, covariance, decompositions and manifolds."""

from __future__ import annotations

from crossload.libraries.sklearn.steps.declaring import (
    added,
    changed,
    derived,
    drop,
    dropped,
    remapped,
    rename,
    renamed,
    superseded,
)
from crossload.portable.steps import State

AGGLOMERATIVE = "AgglomerativeClustering FeatureAgglomeration"
K_MEANS = "KMeans MiniBatchKMeans"

added("0.21", AGGLOMERATIVE, distance_threshold=None)
renamed("0.21", AGGLOMERATIVE, n_components_="n_connected_components_")
derived("0.21", AGGLOMERATIVE, "labels_", n_clusters_=lambda old: len(set(old["labels_"])))
added("0.22", "MeanShift", max_iter=300)
added("0.22", "SpectralClustering", n_components=None)
added("0.23", "AffinityPropagation", random_state=0)
added("0.23.2", K_MEANS, "cluster_centers_", _n_threads=1)
added("0.24", AGGLOMERATIVE, compute_distances=False)
added("0.24", "SpectralClustering", verbose=False)
renamed("0.24", "MiniBatchKMeans", counts_="_counts", random_state_="_random_state")
renamed("0.24", "MiniBatchKMeans", init_size_="_init_size")
remapped("1.0", "AffinityPropagation", "random_state", {"warn": 0})
dropped("1.0", K_MEANS, "precompute_distances n_jobs")
dropped("1.0", "BaseSpectral", "n_jobs")
dropped("1.0", "Birch", "fit_ partial_fit_")
added("1.0", "OPTICS", memory=None)
added("1.0", "MiniBatchKMeans", "cluster_centers_", _n_since_last_reassign=0)
derived("1.0", "MiniBatchKMeans", "cluster_centers_", _batch_size=lambda old: old["batch_size"])
derived(
    "1.1", K_MEANS, "cluster_centers_", _n_features_out=lambda old: len(old["cluster_centers_"])
)
derived(
    "1.1",
    "Birch",
    "subcluster_centers_",
    _n_features_out=lambda old: len(old["subcluster_centers_"]),
)
derived("1.1", "FeatureAgglomeration", "labels_", _n_features_out=lambda old: old["n_clusters_"])
superseded("1.2", "1.4", AGGLOMERATIVE, "affinity", "metric")
remapped("1.4", AGGLOMERATIVE, "metric", {None: "euclidean"})
remapped("1.4", "KMeans", "algorithm", {"auto": "lloyd", "full": "lloyd"})
remapped("1.4", "KMeans", "n_init", {"warn": 10})
remapped("1.4", "MiniBatchKMeans", "n_init", {"warn": 3})
remapped("1.6", AGGLOMERATIVE, "metric", {None: "euclidean"})
dropped("1.8", "Birch", "copy")
remapped("1.10", "HDBSCAN", "copy", {"warn": False})


_EPS = 2.0**-52


@changed("0.20", "EllipticEnvelope", needs="threshold_")
def scores_changed_scale(old: State) -> None:
    old.refuse("scikit-learn 0.20 changed the scale of its decision_function")


remapped("0.22", "GraphicalLassoCV", "cv", {"warn": 3})
added("1.3", "GraphicalLasso", covariance=None)
added("1.3", "GraphicalLasso GraphicalLassoCV", eps=_EPS)


renamed(
    "0.24",
    "_PLS PLSSVD",
    x_mean_="_x_mean",
    y_mean_="_y_mean",
    x_std_="_x_std",
    y_std_="_y_std",
    x_scores_="_x_scores",
    y_scores_="_y_scores",
    norm_y_weights="_norm_y_weights",
)
derived("1.1", "_PLS PLSSVD", "x_weights_", _n_features_out=lambda old: old["x_weights_"].shape[1])
derived(
    "1.1",
    "PLSRegression",
    "_x_scores",
    x_scores_=lambda old: old["_x_scores"],
    y_scores_=lambda old: old["_y_scores"],
)


@changed("1.1", "_PLS", "its coefficients are transposed", needs="coef_")
def one_row_for_each_target(old: State) -> None:
    if "intercept_" not in old:
        old.add(_coef_=old["coef_"].T, intercept_=old["_y_mean"])
        drop(old, "coef_")


renamed("1.3", "_PLS", _coef_="coef_")
dropped("1.3", "_PLS", "_coef_warning")
added("1.3.1", "_PLS", "coef_", _predict_1d=False)


@changed("1.5", "_PLS", "its coefficients now include the scale of each feature", needs="coef_")
def coefficients_of_unscaled_features(old: State) -> None:
    """`predict` no longer scales its input, so without this step it runs and is wrong."""
    import numpy

    # A user's subclass states no release, so its numbers must show which kind they are.
    scaled = (old["x_rotations_"] @ old["y_loadings_"].T * old["_y_std"]).T
    if numpy.allclose(old["coef_"], scaled, rtol=1e-9, atol=0):
        old["coef_"] = old["coef_"] / old["_x_std"]


DICTIONARY = "DictionaryLearning MiniBatchDictionaryLearning"
SPARSE_PCA = "SparsePCA MiniBatchSparsePCA"
ONLINE = "MiniBatchDictionaryLearning"

added("0.20", DICTIONARY, positive_code=False, positive_dict=False)
added("0.20", "SparseCoder", positive_code=False)
remapped("0.20", "LatentDirichletAllocation", "learning_method", {None: "online"})
dropped("0.21", "LatentDirichletAllocation", "n_topics _n_components")
added("0.22", f"{DICTIONARY} SparseCoder", transform_max_iter=1000)


@changed("0.22", SPARSE_PCA, needs="components_")
def components_are_normalized(old: State) -> None:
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


@changed("1.0", "NMF", needs="components_")
def store_checked_parameters(old: State) -> None:
    losses = {"frobenius": 2, "kullback-leibler": 1, "itakura-saito": 0}
    old.add(_n_components=len(old["components_"]))
    old.add(_beta_loss=losses.get(old["beta_loss"], old["beta_loss"]))


@changed("1.2", "NMF")
def penalties_scale_with_the_data(old: State) -> None:
    """`transform` solves for W, whose penalty is now multiplied by the number of features."""
    alpha = old.get("alpha", "deprecated")
    if alpha != "deprecated" and alpha != 0 and "components_" in old:
        on_w = old.is_one_of("regularization", "both", "transformation", "deprecated")
        old["alpha_W"] = alpha / old["components_"].shape[1] if on_w else 0.0
        old.lose("alpha is gone; to fit it again as it was, set alpha_H to alpha / samples")
    drop(old, "alpha", "regularization")


remapped("1.1", "NMF", "init", {"warn": None})
added("1.1", "PCA TruncatedSVD", n_oversamples=10, power_iteration_normalizer="auto")
added("1.1", ONLINE, max_iter=None, callback=None, tol=1e-3, max_no_improvement=10)
renamed("1.1", ONLINE, inner_stats_="_inner_stats", random_state_="_random_state")
renamed("1.1", ONLINE, iter_offset_="n_steps_")


@changed("1.1", ONLINE, needs="components_")
def state_for_partial_fit(old: State) -> None:
    from sklearn.utils import check_random_state

    old.add(_n_components=len(old["components_"]), _fit_algorithm=f"lasso_{old['fit_algorithm']}")
    old.add(_random_state=check_random_state(old["random_state"]))


added("1.2", "FastICA", whiten_solver="svd")
added("1.2", "MiniBatchSparsePCA", max_iter=None, tol=1e-3, max_no_improvement=10)
dropped("1.2", "PCA", "n_features_")
added("1.3", "DictionaryLearning", callback=None)
remapped("1.3", "FastICA", "whiten", {True: "arbitrary-variance", "warn": "arbitrary-variance"})
remapped("1.3", ONLINE, "batch_size", {"warn": 3})
derived(
    "1.3",
    "KernelPCA",
    "X_fit_",
    gamma_=lambda old: 1 / old["X_fit_"].shape[1] if old["gamma"] is None else old["gamma"],
)


@changed("1.3", ONLINE, needs="_inner_stats")
def split_inner_statistics(old: State) -> None:
    old["_A"], old["_B"] = old["_inner_stats"]
    drop(old, "_inner_stats")


@changed("1.2", DICTIONARY)
def transform_alpha_was_one(old: State) -> None:
    """It now defaults to `alpha`."""
    is_used = old["transform_algorithm"] in ("lasso_lars", "lasso_cd", "threshold")
    if old["transform_alpha"] is None and is_used and old["alpha"] != 1:
        old["transform_alpha"] = 1.0


dropped("1.4", f"{ONLINE} MiniBatchSparsePCA", "n_iter")
remapped("1.4", f"{ONLINE} MiniBatchSparsePCA", "max_iter", {None: 1000})
# The default of 1.4 and 1.5 warns at each `transform`, so a copy for 1.5 needs the step too.
remapped("1.5", "NMF MiniBatchNMF", "n_components", {"warn": None})
remapped("1.6", "NMF MiniBatchNMF", "n_components", {"warn": None})
derived("1.8", "SparseCoder", "dictionary", n_components_=lambda old: len(old["dictionary"]))


added("0.22", "Isomap", metric="minkowski", p=2, metric_params=None)
dropped("0.22", "Isomap", "training_data_")
added("0.22", "TSNE", n_jobs=None)
added("1.1", "Isomap", radius=None)
added("1.1", "TSNE", metric_params=None)
derived(
    "1.1",
    "Isomap LocallyLinearEmbedding",
    "embedding_",
    _n_features_out=lambda old: old["embedding_"].shape[1],
)
added("1.2", "MDS", normalized_stress=False)
added("1.2", "SpectralEmbedding", eigen_tol="auto")
remapped("1.2", "TSNE", "learning_rate", {"warn": 200.0})
remapped("1.2", "TSNE", "init", {"warn": "random"})
dropped("1.3", "TSNE", "square_distances")
remapped("1.4", "MDS", "normalized_stress", {"warn": False})
superseded("1.5", "1.7", "TSNE", "n_iter", "max_iter")
remapped("1.7", "TSNE", "max_iter", {None: 1000})


@changed("1.8", "MDS")
def metric_names_the_distance(old: State) -> None:
    if "metric_mds" not in old:
        rename(old, metric="metric_mds")
        rename(old, dissimilarity="metric")
    old.add(dissimilarity="deprecated", init="random", metric_params=None)


remapped("1.9", "MDS", "n_init", {"warn": 4})
remapped("1.10", "MDS", "init", {"warn": "random"})


@changed("1.10", "MDS")
def no_dissimilarity(old: State) -> None:
    if isinstance(old["metric"], bool):
        rename(old, metric="metric_mds")
        old["metric"] = "euclidean"
    if not old.is_one_of("dissimilarity", "deprecated"):
        rename(old, dissimilarity="metric")
    drop(old, "dissimilarity")
