"""`sklearn.cluster`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    renamed,
    respelled,
    superseded,
)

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
respelled("1.0", "AffinityPropagation", "random_state", {"warn": 0})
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
respelled("1.4", AGGLOMERATIVE, "metric", {None: "euclidean"})
respelled("1.4", "KMeans", "algorithm", {"auto": "lloyd", "full": "lloyd"})
respelled("1.4", "KMeans", "n_init", {"warn": 10})
respelled("1.4", "MiniBatchKMeans", "n_init", {"warn": 3})
respelled("1.6", AGGLOMERATIVE, "metric", {None: "euclidean"})
dropped("1.8", "Birch", "copy")
respelled("1.10", "HDBSCAN", "copy", {"warn": False})
