"""Keras: its models in HDF5, SavedModel and `.keras` files and in pickles, and its Tokenizer."""

from __future__ import annotations

import os
import platform
import sys
from dataclasses import replace
from pathlib import Path
from typing import Collection

from crossload.libraries.keras import formats
from crossload.libraries.keras.runtime import BACKENDS, PACKAGES, import_keras
from crossload.plugin import Identity, Library, Objects, Origin, SavedFile
from crossload.portable.steps import release_of

#: The releases that have a Tokenizer in each module.
_TOKENIZERS = {
    "keras.preprocessing.text": ">=2.6,<2.13",
    "keras.src.preprocessing.text": ">=2.13,<3",
    "keras.src.legacy.preprocessing.text": ">=3",
}


class Plugin(Library):
    distributions = {name: name.replace("_core", "").replace("_", "-") for name in PACKAGES}
    # An import that fails leaves this behind, and `seed` must still be called then.
    distributions["keras.src.api_export"] = "keras"
    suffixes = (".keras", ".h5", ".hdf5")
    wheels_only = ("tensorflow", "tensorflow-cpu")
    own_warnings = (
        "^(Skipping variable loading|No training conf|Compiled the loaded|Do not pass an `input)"
        "|destroy the mask|was called on layer"
    )

    def objects(self) -> Objects:
        from crossload.libraries.keras.objects import KerasObjects

        return KerasObjects()

    def seed(self, seed: int) -> None:
        """Before a pickle loads: find the backend, or blame the environment and not the file."""
        if sys.modules.keys().isdisjoint(PACKAGES):
            for name in [name for name in sys.modules if name.startswith("keras.")]:
                del sys.modules[name]
            import_keras()

    def model_members(self, folder: Path) -> Collection[str]:
        return formats.members_of(folder)

    def read_path(self, path: Path) -> SavedFile | None:
        return formats.read(path)

    def requirement(self, distribution: str) -> str:
        return "keras | tensorflow | tensorflow-cpu | keras-preprocessing"

    def identify(self, file: SavedFile) -> Identity | None:
        if not isinstance(file, formats.KerasFile):
            return None
        from crossload.libraries.keras.user_files import JaxFileCase, KerasFileCase, TorchFileCase

        # Keras 3 goes by the name, so the copy has the format that its name stands for.
        path, endings = Path(file.name), (".weights.h5", ".h5", ".hdf5", ".keras")
        suffix = next((one for one in endings if path.name.endswith(one)), path.suffix)
        is_named = path.is_file() and suffix in (
            endings[1:] if file.has_model else [file.suffix, ".hdf5"]
        )
        identity = Identity(
            {"jax": JaxFileCase, "torch": TorchFileCase}.get(_chosen_backend(), KerasFileCase),
            file.settings(),
            suffix=suffix if path.is_file() else "",
            copy_suffix=None if is_named else file.suffix or ".keras",
            has_known_writer=bool(file.version or file.releases),
            side_files=file.side_files,
            notes=["`crossload migrate` repairs most Keras files; `check` does not try it."],
        )
        whole = replace(identity, copy_suffix=".keras", side_files=())
        return replace(identity, formats={"keras": whole})

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if "keras_preprocessing" in origin.packages:
            origin.infer("keras-preprocessing", ">=1.0", "its module")
        if isinstance(file, formats.KerasFile):
            _note(file.version, file.releases, origin)
            if not file.holds_code():
                origin.pythons, _ = (), origin.versions.pop("python", None)
        elif not origin.packages.isdisjoint(PACKAGES):
            stated = map(formats.version_in_pickle, filter(formats.is_pickled_model, file.calls()))
            ranges = (_TOKENIZERS[module] for module in origin.modules if module in _TOKENIZERS)
            _note(next(stated, ""), next(ranges, ""), origin)


def _note(version: str, releases: str, origin: Origin) -> None:
    """From the version that a file states, or else the range that its layout shows."""
    # The build without CUDA is a third of the size, and is made for one kind of processor.
    tensorflow = "tensorflow" + "-cpu" * (platform.machine() in ("x86_64", "AMD64"))
    release, why = release_of(version), f"Keras {version or releases}"
    if (2, 16) <= release < (3,):
        releases, version, why = "2.15.0", "", f"tf_keras {version}, which continues it"
    origin.state("keras", version.replace("-tf", ""))
    origin.infer("keras", releases, why if release[0] else "the layout of the file")
    origin.infer("tensorflow", "<2.3" * version.endswith("-tf"), why)
    origin.state(tensorflow, version if (2, 6) <= release < (3,) else "")  # they came out together
    if releases or release >= (2, 4):
        origin.infer(tensorflow, ">=2.3,<2.5" if release[:2] == (2, 4) else ">=2.5", why)
    origin.infer("numpy", "<2" * (release[0] == 2), why)
    origin.runtimes.add(tensorflow)


def _chosen_backend() -> str:
    """A worker has neither the user's variables nor their home folder."""
    settings = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "keras.json")
    text = settings.read_text("utf-8") if settings.is_file() else ""
    return os.environ.get("KERAS_BACKEND") or next((b for b in BACKENDS if f'"{b}"' in text), "")
