"""Infer which torch wrote a file that states none."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

from crossload.plugin import Origin, SavedFile, pickle_graph

#: The release from which every layer of a class has an attribute. "" is any module.
_ATTRIBUTES = (
    ("", "_non_persistent_buffers_set", (1, 6)),
    ("", "_is_full_backward_hook", (1, 8)),
    ("", "_load_state_dict_post_hooks", (1, 12)),
    ("", "_forward_hooks_with_kwargs", (2, 0)),
    ("", "_forward_hooks_always_called", (2, 1)),
    ("MultiheadAttention", "batch_first", (1, 9)),
    ("EmbeddingBag", "padding_idx", (1, 9)),
    ("CrossEntropyLoss", "label_smoothing", (1, 10)),
    ("TransformerEncoderLayer", "norm_first", (1, 10)),
    ("TransformerDecoderLayer", "norm_first", (1, 10)),
    ("Upsample", "recompute_scale_factor", (1, 11)),
    ("GELU", "approximate", (1, 12)),
    ("TransformerEncoder", "mask_check", (1, 13)),
)
#: The release from which every zip has a member.
_MEMBERS = (("byteorder", (2, 1)), (".format_version", (2, 7)))
#: The first release that cannot open a TorchScript file.
_WITHOUT_TORCHSCRIPT = (2, 16)


class Bound(NamedTuple):
    version: tuple[int, ...]
    is_lower: bool
    reason: str


def infer(file: SavedFile, origin: Origin) -> None:
    found = inferred_range(file)
    if found:
        origin.infer("torch", *found)
    if is_torchscript(file):  # its classes' code is in the file
        origin.modules = {name for name in origin.modules if not name.startswith("__torch__")}


def inferred_range(file: SavedFile) -> tuple[str, str] | None:
    """Return a range such as ">=1.8,<1.12", and what it is inferred from."""
    bounds = [*_from_layers(file), *_from_format(file)]
    lower = max((bound for bound in bounds if bound.is_lower), default=None)
    # A file that was loaded and saved again keeps the gaps that its first writer left.
    above = (b for b in bounds if not b.is_lower and (not lower or b.version > lower.version))
    chosen = list(filter(None, (lower, min(above, default=None))))
    if not chosen:
        return None
    text = ",".join(f"{'>=' if b.is_lower else '<'}{b.version[0]}.{b.version[1]}" for b in chosen)
    return text, " and ".join(dict.fromkeys(bound.reason for bound in chosen))


def is_torchscript(file: SavedFile) -> bool:
    root = file.graphs[""]() if file.kind == file.TORCH else None
    return isinstance(root, pickle_graph.Call) and root.name.startswith("__torch__")


def layers_in(file: SavedFile) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the dotted class name and the attributes of each module in the pickle."""
    for call in file.calls():
        attributes = pickle_graph.attributes_of(call) if call.has_state else None
        if attributes and "_parameters" in attributes and "_modules" in attributes:
            yield call.name, attributes


def _from_layers(file: SavedFile) -> set[Bound]:
    found: set[Bound] = set()
    for name, attributes in layers_in(file):
        own = name.rpartition(".")[2] if name.startswith("torch.nn.") else ""
        found.update(
            Bound(since, attribute in attributes, "its layers' attributes")
            for layer, attribute, since in _ATTRIBUTES
            if layer in ("", own)
        )
    return found


def _from_format(file: SavedFile) -> Iterator[Bound]:
    if file.kind != file.TORCH:
        return
    if is_torchscript(file):
        yield Bound(_WITHOUT_TORCHSCRIPT, False, "its format")
    elif not file.members:  # still written on request, so any lower bound overrules this
        yield Bound((1, 6), False, "its format")
        return
    else:
        yield Bound((1, 6), True, "its format")
    yield from (Bound(since, name in file.members, "its format") for name, since in _MEMBERS)
    if any(name.module.startswith("numpy._core") for name in file.names()):
        yield Bound((2, 3), True, "the module numpy._core")
