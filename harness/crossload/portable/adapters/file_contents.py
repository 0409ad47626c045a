"""Where no environment gives a reference: a user's file against what it holds itself."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Mapping, NamedTuple

from crossload.portable.adapters import user_files
from crossload.portable.arrays import is_array, is_tensor
from crossload.portable.files import containers, saved
from crossload.portable.files.legacy import is_unnamed
from crossload.portable.loading.legacy import variables_of


class _Stored(NamedTuple):
    fields: dict[str, Any]
    tensors: dict[str, Any]


class Contents(user_files.UserFile):
    """`build` reads the file and runs nothing. `load` is the library's own."""

    def configure(self, settings: dict[str, Any]) -> None:
        self._native: user_files.UserFile = getattr(user_files, settings["kind"])()
        self._native.configure(settings)
        self.suffix, self.reset_fields = self._native.suffix, self._native.reset_fields
        super().configure(settings)

    def build(self) -> Any:
        self._copy = Path(f"original{self.suffix}").absolute()
        containers.write_clean_copy(self.settings["source"], self._copy)
        with saved.open_saved(self._copy) as file:
            fields = {}
            for name, field in file.fields.items():
                with contextlib.suppress(Exception):
                    if isinstance(field.graph(), (bool, int, float, str)) and name[0] != "_":
                        fields[name] = field.graph()
            # An optimizer's count of steps is a number in one torch and a tensor in another.
            tensors = [
                (n, t) for n, t in file.tensors() if t.dtype != "other" and not n.endswith(".step")
            ]
            return _Stored(fields, {name: tensor.read() for name, tensor in tensors})

    def remember(self, model: Any) -> Mapping[str, Any]:
        names = {"fields": list(model.fields), "tensors": list(model.tensors)}
        return {**self.remembered, **names, "unverified": True}

    def load(self, path: Path) -> Any:
        self._native.remembered = self.remembered
        return self._native.load(path)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        if isinstance(model, _Stored):
            return model.tensors
        names = self.remembered["tensors"]
        if isinstance(self._native, user_files.Legacy):
            variables = variables_of(model)
            values = model.sess.run(list(variables.values()))
            return dict(zip(names if is_unnamed(dict.fromkeys(names)) else variables, values))
        found = {name: _follow(model, name.split(".")) for name in names}
        return {name: _as_stored(value) for name, value in found.items() if is_array(value)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        if isinstance(model, _Stored):
            return model.fields
        # All of them, so that a function which would crash the user's process crashes this one.
        return {
            **self._native.fields(model),
            **{n: _follow(model, [n]) for n in self._plain_names(model)},
        }

    def _plain_names(self, model: Any) -> list[str]:
        return [name for name in self.remembered["fields"] if _follow(model, [name]) is not None]


def _follow(value: Any, path: list[str]) -> Any:
    """What lies at a path of the file in the loaded model; None where nothing does."""
    if not path:
        return value
    if hasattr(value, "param_groups") or (path[0] == "state_dict" and hasattr(value, "state_dict")):
        return _follow(value.state_dict(), path[path[0] == "state_dict" :])
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        state = value.__getstate__() if type(value).__name__ == "Tree" else {}
        return _follow(state.get(path[0], getattr(value, path[0], None)), path[1:])
    items = {str(key): item for key, item in value.items()}
    for length in range(len(path), 0, -1):  # a state dict's keys have dots of their own
        if ".".join(path[:length]) in items:
            return _follow(items[".".join(path[:length])], path[length:])
    return None


def _as_stored(value: Any) -> Any:
    if not is_tensor(value):
        return value
    is_widened = str(value.dtype) == "torch.bfloat16"
    return (value.float() if is_widened else value).detach().cpu().numpy()
