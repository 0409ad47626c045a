"""Migration of scikit-learn objects into a later release. It moves stored state, and never fits."""

from crossload.libraries.sklearn.migration.releases import export_release
from crossload.libraries.sklearn.migration.upgrader import SklearnUpgrader

__all__ = ["SklearnUpgrader", "export_release"]
