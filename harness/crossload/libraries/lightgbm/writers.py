"""Infer the release that wrote a model. LightGBM states only the version of its format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Collection

from crossload.libraries.lightgbm.models import Model, stored_model
from crossload.plugin import pickle_graph

if TYPE_CHECKING:
    from crossload.plugin import SavedFile

#: For each format: its releases, and the setting or attribute that each was the first to write.
_FIRST_TO_WRITE = {
    "v2": (("2.0", ""), ("2.3", None)),
    "v3": (
        ("2.3", ""),
        ("3.0", "force_col_wise"),
        ("3.1", "deterministic"),
        ("3.2", "linear_tree"),
        ("3.3", "precise_float_parser"),
        ("4", None),
    ),
    "v4": (
        ("4.0", "parser_config_file"),
        ("4.1", "lambdarank_position_bias_regularization"),
        ("4.4", "early_stopping_min_delta"),
        ("4.6", "bagging_by_query"),
        ("4.7", "gpu_device_id_list"),
        ("4.7", "_fitted_with_feature_names"),
    ),
}


def releases_in_pickle(file: SavedFile) -> str:
    """Return a range, or ""."""
    own = [call for call in file.calls() if call.name.startswith("lightgbm.")]
    attributes = {name for call in own for name in pickle_graph.attributes_of(call) or ()}
    model = next(filter(None, map(stored_model, own)), None)
    if model:
        return releases_of(model, attributes)
    return "<4" if "silent" in attributes else ""  # a wrapper that was never fitted


def releases_of(model: Model, attributes: Collection[str] = ()) -> str:
    """Return a range, or "". `attributes` are those of the wrappers in the same file."""
    known = _FIRST_TO_WRITE.get(model.format)
    if not known:
        return ""
    present = {"", *model.parameters, *attributes}
    last = max((n for n, (_, name) in enumerate(known) if name in present), default=None)
    if last is None:  # it was trained by an earlier release, and saved again by this one
        return f">={known[0][0]}"
    later = [f",<{version}" for version, _ in known[last:] if version != known[last][0]]
    return f">={known[last][0]}{''.join(later[:1])}"
