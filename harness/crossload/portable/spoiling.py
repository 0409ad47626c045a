"""The worker's half of `crossload.testing`: loaders that spoil one part of a loaded model."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, Callable, Mapping

from crossload.portable import protocol
from crossload.portable.errors import CaseError, describe_error
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.writer import named_values
from crossload.portable.user_file import UserFile

#: Starts the name of each method with which an author spoils a model.
PREFIX = "spoil_"
#: The key under which the writer lists those methods.
SPOILERS = "(spoilers)"
EMPTY_FILE = "empty_file"
ADDED = "(added)"


def _other_bytes(value: Any) -> Any:
    raw = arrays.to_raw(value, "a parameter")
    data = b"".join(map(bytes, raw.pieces()))
    data = bytes([data[0] ^ 1]) + data[1:] if data else data
    try:
        return arrays.from_raw(raw.library, raw.dtype, raw.shape, data)
    except (TypeError, ValueError, AttributeError):  # it has no plain layout
        return data


def _other_output(value: Any) -> Any:
    """Off by 1%, which no useful tolerance lets pass."""
    if isinstance(value, bytes):
        return _other_bytes(value)
    import numpy

    array = numpy.asarray(arrays.as_stored(value))
    if array.dtype.kind in "fc":
        return numpy.asarray(numpy.where(numpy.isfinite(array), array + (abs(array) + 1) / 100, 0))
    if array.dtype.kind in "biu":
        return numpy.asarray(~array)
    return numpy.full(array.shape, "(spoilt)")


#: By loader: the method whose values it spoils, and how.
DESCRIPTIONS: dict[str, tuple[str, Callable[[dict[str, Any]], dict[str, Any]]]] = {
    "changed_parameters": ("parameters", lambda d: {n: _other_bytes(v) for n, v in d.items()}),
    "dropped_parameters": ("parameters", lambda d: {}),
    "added_parameter": ("parameters", lambda d: {**d, ADDED: b"spoilt"}),
    "changed_fields": ("fields", lambda d: dict.fromkeys(d, "(spoilt)")),
    "dropped_fields": ("fields", lambda d: {}),
    "changed_outputs": ("outputs", lambda d: {n: _other_output(v) for n, v in d.items()}),
    "dropped_outputs": ("outputs", lambda d: {}),
}


def mutable(case: Any, user_file: str = "") -> type:
    """Return a subclass of the case, or of the adapter that an encoded `FileCase` names."""
    from crossload.portable.registry import resolve

    file = protocol.decode(user_file) if user_file else None
    base = resolve(file.case) if file else case
    spoilers = [name for name in dir(case) if name.startswith(PREFIX) and getattr(case, name)]

    class Mutable(base):  # type: ignore[misc,valid-type]
        def __init__(self) -> None:
            super().__init__()
            if file:
                UserFile(file).attach_to(self)

        def remember(self, model: Any) -> Mapping[str, Any]:
            return {**super().remember(model), SPOILERS: spoilers}

        def load_with_empty_file(self, path: Path) -> Any:
            empty = Path(f"empty{self.suffix}").absolute()
            empty.mkdir() if path.is_dir() else empty.touch()
            return self.load(empty)

    for name in spoilers:
        spoil = functools.partialmethod(_load_spoilt_model, case, name)
        setattr(Mutable, f"load_with_{name}", spoil)
    for name, how in DESCRIPTIONS.items():
        setattr(Mutable, f"load_with_{name}", functools.partialmethod(_load_misdescribed, *how))
    return Mutable


def _load_spoilt_model(self: Any, case: type, spoiler: str, path: Path) -> Any:
    model = self.load(path)
    try:
        spoilt = getattr(self if isinstance(self, case) else case(), spoiler)(model)
    except Exception as error:  # it must not count as a fault that was caught
        raise CaseError(f"`{spoiler}` raised {describe_error(error)}") from error
    return model if spoilt is None else spoilt


def _load_misdescribed(self: Any, method: str, spoil: Any, path: Path) -> Any:
    model, describe = self.load(path), getattr(self, method)
    setattr(self, method, lambda *arguments: spoil(dict(named_values(describe(*arguments)))))
    return model
