"""`sklearn.manifold`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    respelled,
    step,
    superseded,
)
from crossload.libraries.sklearn.migration.stored import Stored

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
respelled("1.2", "TSNE", "learning_rate", {"warn": 200.0})
respelled("1.2", "TSNE", "init", {"warn": "random"})
dropped("1.3", "TSNE", "square_distances")
respelled("1.4", "MDS", "normalized_stress", {"warn": False})
superseded("1.5", "1.7", "TSNE", "n_iter", "max_iter")
respelled("1.7", "TSNE", "max_iter", {None: 1000})


@step("1.8", "MDS")
def metric_names_the_distance(old: Stored) -> None:
    if "metric_mds" not in old:
        old.rename(metric="metric_mds")
        old.rename(dissimilarity="metric")
    old.add(dissimilarity="deprecated", init="random", metric_params=None)


respelled("1.9", "MDS", "n_init", {"warn": 4})
respelled("1.10", "MDS", "init", {"warn": "random"})


@step("1.10", "MDS")
def no_dissimilarity(old: Stored) -> None:
    if isinstance(old["metric"], bool):
        old.rename(metric="metric_mds")
        old["metric"] = "euclidean"
    if not old.is_one_of("dissimilarity", "deprecated"):
        old.rename(dissimilarity="metric")
    old.drop("dissimilarity")
