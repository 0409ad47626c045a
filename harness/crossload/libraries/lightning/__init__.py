"""Lightning, as `lightning` or as `pytorch_lightning`: a module and the state of its training."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crossload.libraries.lightning.trainers import VERSION_KEY
from crossload.plugin import Identity, Library
from crossload.portable.origin import as_version

if TYPE_CHECKING:
    from crossload.plugin import Origin, SavedFile


class Plugin(Library):
    distributions = {"pytorch_lightning": "pytorch-lightning", "lightning": "lightning"}
    own_warnings = "You are using `torch.load` with `weights_only=False`"

    def identify(self, file: SavedFile) -> Identity | None:
        if not _is_checkpoint(file):
            return None
        from crossload.libraries.lightning.cases import LightningCase

        is_dated = bool(as_version(file.fields[VERSION_KEY].graph()))
        return Identity(LightningCase, has_known_writer=is_dated)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if _is_checkpoint(file):
            origin.state("pytorch-lightning", file.fields[VERSION_KEY].graph())
            # Both distributions bring this package.
            origin.modules -= {m for m in origin.modules if m.startswith("lightning_fabric")}


def _is_checkpoint(file: SavedFile) -> bool:
    return file.kind == file.TORCH and {VERSION_KEY, "state_dict"} <= file.fields.keys()
