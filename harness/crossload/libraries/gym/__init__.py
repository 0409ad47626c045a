"""gym and gymnasium."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping

from crossload.libraries.gym.spaces import normalize_space
from crossload.plugin import Library, Normalized

if TYPE_CHECKING:
    from crossload.plugin import Origin, SavedFile

#: These require `opencv-python>=3.`, which is not a valid specifier.
_INVALID_METADATA = ("0.18.0", "0.18.3", "0.19.0", "0.20.0", "0.21.0")


class Plugin(Library):
    distributions = {"gym": "gym", "gymnasium": "gymnasium"}
    normalizes_format_1 = True
    not_weights = ("gym.spaces.", "gymnasium.spaces.", "gym.utils.seeding.")

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        from crossload.plugin import pickle_graph

        box = next((call for call in file.calls() if call.name == "gym.spaces.box.Box"), None)
        if box is not None:
            state = pickle_graph.attributes_of(box) or {}
            newer = ">=0.22" if "low_repr" in state else ">=0.20,<0.22"
            origin.infer(
                "gym", newer if "_shape" in state else "<0.20", "the attributes of its Box"
            )

    def invalid_metadata(self, pins: Mapping[str, str]) -> tuple[str, str] | None:
        version = pins.get("gym")
        found = (invalid for invalid in _INVALID_METADATA if invalid in (version, f"{version}.0"))
        return next((("gym", invalid) for invalid in found), None)

    def normalize(self, value: Any) -> Normalized | None:
        if type(value).__module__ == "gym.utils.seeding" and hasattr(value, "bit_generator"):
            return Normalized("Generator", {"state": value.bit_generator.state})  # as numpy's own
        return normalize_space(value)
