"""A user's file, read without running it, as a case for the pipeline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crossload.carrying.discovery import Found
from crossload.files.inspection import unknown_modules
from crossload.files.origin import Origin, origin_of
from crossload.matrix.cases import CaseSource, WarmUp
from crossload.portable.adapters import user_files
from crossload.portable.errors import NoModel, Unreadable
from crossload.portable.files import algorithms, saved
from crossload.portable.files.saved import SavedFile, open_saved
from crossload.storage import digest, file_digest, folder_digest

#: For each class of `user_files`: the adapter that warms up for it, and the package that it needs.
_KINDS = {
    "Algorithm": ("SB3Case", "stable-baselines3"),
    "Policy": ("SB3Case", "stable-baselines3"),
    "VecNormalize": ("SB3Case", "stable-baselines3"),
    "ReplayBuffer": ("SB3Case", "stable-baselines3"),
    "Legacy": ("StableBaselinesCase", "stable-baselines"),
    "Checkpoint": ("TorchCase", "torch"),
    "Estimator": ("SklearnCase", "scikit-learn"),
}


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    path: Path
    content: str
    kind: str
    origin: Origin
    settings: dict[str, Any]

    @property
    def requires(self) -> tuple[str, ...]:
        is_contrib = self.settings["class"].startswith("sb3_contrib")
        return (_KINDS[self.kind][1], *["sb3-contrib"] * is_contrib)

    @property
    def can_migrate(self) -> bool:
        return "stable-baselines3" in self.requires

    @property
    def unknown_modules(self) -> list[str]:
        return unknown_modules(self.origin.modules)

    def case(self, class_name: str | None = None, **more: Any) -> CaseSource:
        file, settings = Path(user_files.__file__), {**self.settings, **more}
        adapter = _KINDS[self.kind][0]
        return CaseSource(
            name=self.name,
            file=file,
            line=0,
            class_name=class_name or self.kind,
            requires=self.requires,
            loaders=(),
            warm_up=WarmUp(adapter, (), ("sb3_contrib",) * (adapter == "SB3Case")),
            digest=digest(self.content, class_name, settings),
            modified_ns=file.stat().st_mtime_ns,
            settings=settings,
        )


def read_model(found: Found, paths: tuple[Path, ...]) -> Model:
    with open_saved(found.path) as file:
        class_name = algorithms.class_of(file) or ""
        origin = origin_of(file)
        settings = {
            "source": str(found.path),
            "class": class_name,
            "fields": list(file.fields),
            "needs_env": any(".her." in module for module in origin.modules),
            "paths": list(map(str, paths)),
        }
        kind = settings["kind"] = _kind_of(file, class_name)
    content = folder_digest(found.path) if found.path.is_dir() else file_digest(found.path)
    return Model(found.name, found.path, content, kind, origin, settings)


def _kind_of(file: SavedFile, class_name: str) -> str:
    if file.kind in (saved.SB3, saved.LEGACY):
        if not class_name:
            raise Unreadable("its algorithm is none that crossload knows", "Write a case for it.")
        return "Algorithm" if file.kind == saved.SB3 else "Legacy"
    if file.kind == saved.TORCH:
        return "Policy" if algorithms.is_policy(file) and class_name else "Checkpoint"
    if class_name.startswith("stable_baselines3.") and class_name.endswith(":VecNormalize"):
        return "VecNormalize"
    if class_name.startswith("stable_baselines3.") and class_name.endswith("ReplayBuffer"):
        return "ReplayBuffer"
    if class_name.startswith("sklearn."):
        return "Estimator"
    raise NoModel("it is a pickle of no model that crossload knows", "Write a case for it.")
