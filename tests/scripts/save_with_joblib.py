"""Write one model with joblib in each of its compressions, and its arrays with numpy."""

import sys

import numpy as np
import scipy.sparse
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

try:
    from sklearn.externals import joblib
except ImportError:
    import joblib

X = np.random.RandomState(0).normal(size=(40, 3))
y = X[:, 0] + 2
line = LinearRegression().fit(X, y)
trees = GradientBoostingRegressor(n_estimators=2).fit(X, y)
arrays = {
    "fortran": np.asfortranarray(X),
    "empty": np.zeros((0, 2)),
    "no_axes": np.array(2.5),
    "big_endian": np.arange(3, dtype=">i4"),
    "text": np.array(["setosa", "é"]),
    "dates": np.array(["2020-01-02"], "M8[D]"),
}
names = np.array(["a", "b"], object)
model = {"line": line, "trees": trees, "names": names, "sparse": scipy.sparse.csr_matrix(X)}
model.update(arrays)
joblib.dump(model, "plain.joblib")
for method in ("zlib", "gzip", "bz2", "xz", "lzma"):
    joblib.dump(model, f"{method}.joblib", compress=(method, 3))
tree = trees.estimators_[1, 0].tree_
arrays["line.coef_"], arrays["line.intercept_"] = line.coef_, line.intercept_
arrays["trees.estimators_.1.tree_.nodes"] = tree.__getstate__()["nodes"]
arrays["trees.estimators_.1.tree_.values"] = tree.value
arrays["sparse.data"] = model["sparse"].data
np.savez("expected.npz", **arrays)

if "boosters" in sys.argv:
    import lightgbm
    import xgboost

    joblib.dump(xgboost.XGBRegressor(n_estimators=2).fit(X, y), "xgboost.pkl")
    joblib.dump(lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(X, y > 2), "lightgbm.pkl")
