"""Change one reachable attribute of a loaded model, and note whether it then behaves otherwise.

Nothing here uses crossload's own way of walking or describing a model.
"""

import collections
import enum
import hashlib
import inspect
import json
import os
import random
import sys
from pathlib import Path

import numpy as np

SEED = 11
#: They are no part of a saved model: the reader supplies them.
SUPPLIED = ("env", "venv", "_vec_normalize_env", "_logger", "sess", "graph")


class Mutated:
    """A mixin for a case that has `behaviour(model)`: arrays from other inputs, and training."""

    supplied = SUPPLIED

    def mutant(self, path, number):
        notes = Path(os.environ["MUTATION_NOTES"], self.name)
        notes.mkdir(exist_ok=True)
        sites = [name for name, _ in changes(self.load(path), self.supplied)]
        random.Random(SEED).shuffle(sites)
        site = sites[number] if number < len(sites) else None
        before, after = (self._fingerprint(self._load(path, where)) for where in (None, site))
        assert before is not None
        note = {"site": site, "behaves_otherwise": before != after}
        (notes / f"mutant_{number}.json").write_text(json.dumps(note))
        return self._load(path, site)

    def _load(self, path, site):
        _seed()
        model = self.load(path)
        if site:
            dict(changes(model, self.supplied))[site]()
        return model

    def _fingerprint(self, model):
        _seed()
        try:
            arrays = [np.asarray(part) for part in self.behaviour(model)]
        except Exception:
            return None
        return hashlib.sha256(ascii([array.tolist() for array in arrays]).encode()).hexdigest()


def changes(model, supplied):
    """Each place in the model, with a function that changes it."""
    found, seen, waiting = [], {id(model)}, collections.deque([("model", model)])
    while waiting:
        path, owner = waiting.popleft()
        for key, value, put in _children(owner):
            if key in supplied:
                continue
            other = _other(value)
            if _is_array(value):
                if id(value) not in seen:
                    found += _array_changes(f"{path}.{key}", value)
            elif other is not value and put:
                found.append((f"{path}.{key}", lambda put=put, other=other: put(other)))
            elif id(value) not in seen and not (inspect.isclass(value) or inspect.ismodule(value)):
                waiting.append((f"{path}.{key}", value))
            seen.add(id(value))
    return found


def _children(owner):
    if isinstance(owner, (dict, list)) or (_is_numpy(owner) and owner.dtype == object):
        keys = list(owner) if isinstance(owner, dict) else range(len(owner))
        for place, key in enumerate(keys):
            label = key if isinstance(key, (str, int)) else place
            yield label, owner[key], lambda value, key=key: owner.__setitem__(key, value)
    elif isinstance(owner, tuple):
        yield from ((place, item, None) for place, item in enumerate(owner))
    elif type(owner).__name__ == "Tree":
        for key in ("threshold", "value", "impurity"):
            yield key, getattr(owner, key), None
    elif not type(owner).__module__.startswith("tensorflow"):
        for key, value in list(getattr(owner, "__dict__", {}).items()):
            yield key, value, lambda value, key=key: vars(owner).__setitem__(key, value)


def _other(value):
    """Another value of the same kind; the value itself where it is to be looked into."""
    if isinstance(value, (bool, np.bool_)):
        return not value
    if isinstance(value, enum.Enum):
        return next((member for member in type(value) if member is not value), value)
    if isinstance(value, (int, np.integer)):
        return value * 2 or 1
    if isinstance(value, (float, np.floating)):
        return value * 0.5 + 0.01 if np.isfinite(value) else 1.0
    if isinstance(value, str):
        return {"zeros": "circular", "none": "tanh", "uniform": "distance"}.get(value, f"{value}_")
    if isinstance(value, tuple) and value and all(type(item) in (int, float) for item in value):
        return (_other(value[0]), *value[1:])
    if inspect.isroutine(value):
        return _half_of(value)
    return value


def _half_of(function):
    return lambda *arguments, **keywords: function(*arguments, **keywords) * 0.5


def _array_changes(path, array):
    if _is_numpy(array):
        is_changeable = array.size and array.flags.writeable and array.dtype.kind in "biuf"
        return [(path, lambda: _change_item(array))] if is_changeable else []
    found = [(path, lambda: _change_item(array.detach().numpy()))] if array.numel() else []
    if array.is_floating_point() and array.is_leaf:
        found.append(
            (f"{path}.requires_grad", lambda: array.requires_grad_(not array.requires_grad))
        )
    return found


def _change_item(array):
    first = (0,) * array.ndim
    array[first] = _other(array[first])


def _is_numpy(value):
    return isinstance(value, np.ndarray)


def _is_array(value):
    torch = sys.modules.get("torch")
    return (_is_numpy(value) and value.dtype != object) or bool(torch and torch.is_tensor(value))


def _seed():
    random.seed(SEED)
    np.random.seed(SEED)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(SEED)
