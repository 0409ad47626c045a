"""torch: modules, optimizers, schedulers and checkpoints."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, ContextManager, Iterable, Mapping

from crossload.libraries.torch import gradients, state
from crossload.plugin import Library, Normalized

if TYPE_CHECKING:
    from crossload.plugin import Identity, Objects, Origin, SavedFile


class Plugin(Library):
    distributions = {"torch": "torch"}
    normalizes_format_1 = True
    own_warnings = r"(`[\w.]+`|TypedStorage) (has been|is) deprecated|You are using `torch\.load`"

    def identify(self, file: SavedFile) -> Identity | None:
        if file.kind != file.TORCH:
            return None
        from crossload.libraries.torch import identities

        return identities.identify(file)

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        if file.kind in (file.TORCH, file.PICKLE) and "torch" in origin.packages:
            from crossload.libraries.torch import writers

            writers.infer(file, origin)

    def objects(self) -> Objects:
        from crossload.libraries.torch.cases import TorchObjects

        return TorchObjects()

    def normalize(self, value: Any) -> Normalized | None:
        return state.normalize(value)

    def watch_training(
        self, owners: Iterable[Any], parameters: Mapping[str, Any]
    ) -> ContextManager[set[str]]:
        return gradients.cancelled_biases(owners, parameters)

    def keeping_random_state(self) -> ContextManager[object]:
        context: ContextManager[object] = sys.modules["torch"].random.fork_rng(devices=[])
        return context

    def seed(self, seed: int) -> None:
        sys.modules["torch"].default_generator.manual_seed(seed)
