"""A file that XGBoost's `save_model` wrote."""

from __future__ import annotations

from pathlib import Path

from crossload.libraries.xgboost.models import JSON, Model, format_of
from crossload.plugin import SavedFile
from crossload.portable.errors import Damaged

_HEAD_SIZE = 512
_WRAPPERS = {"classifier": "XGBClassifier", "regressor": "XGBRegressor", "ranker": "XGBRanker"}


class ModelFile(SavedFile):
    def __init__(self, path: Path, format_name: str) -> None:
        super().__init__(str(path), f"XGBoost model ({format_name})")
        self.suffix = path.suffix
        data = path.read_bytes()
        self._is_padded = format_name == JSON and not data.startswith(b"{")
        self.model = model = Model(data)
        self.variables = model.tensors()
        names = {"feature_names": model.feature_names, "feature_types": model.feature_types}
        settings = {"objective": model.objective, "num_feature": model.width}
        self.set_fields({**model.wrapper, **settings, **names, **model.attributes})

    @property
    def loaded_by(self) -> str:
        """The name of the class that saved it."""
        wrapper = self.model.wrapper
        stated = f"{wrapper.get('type')} {wrapper.get('_estimator_type')}".lower()
        return next((name for kind, name in _WRAPPERS.items() if kind in stated), "Booster")

    def class_name(self) -> str:
        return f"xgboost:{self.loaded_by}"

    def require_loadable(self) -> None:
        if self._is_padded:
            raise Damaged(
                "it starts with a byte-order mark or a space, which XGBoost does not load",
                "Save it as UTF-8 with `{` as its first byte.",
            )


def read(path: Path) -> ModelFile | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        format_name = format_of(file.read(_HEAD_SIZE))
    return ModelFile(path, format_name) if format_name else None


def copy_suffix(suffix: str) -> str:
    """XGBoost takes the format from the ending, and warns of any but these two."""
    return suffix if suffix in (".json", ".ubj") else ".ubj"
