"""Carry numpy's arrays and generators from one major release into another."""

from __future__ import annotations

import importlib
from typing import Any

from crossload.portable.formats.pickle_graph import Call
from crossload.portable.steps import step


def _is_numpy_1() -> bool:
    return str(importlib.import_module("numpy").__version__).startswith("1.")


@step("numpy.core*", "numpy._core*", on="name")
def numpy_core(module: str, name: str, upgrade: Any) -> Any:
    core = "numpy.core" if _is_numpy_1() else "numpy._core"
    if module.startswith("numpy._core") and _is_numpy_1():
        upgrade.record("numpy 2's arrays are stored as numpy 1 reads them")
    return getattr(importlib.import_module(".".join([core, *module.split(".")[2:]])), name, None)


@step("numpy.random._pickle.__*_ctor", on="call")
def generator(node: Call, upgrade: Any) -> Any:
    """Later releases give these a class or an object, where numpy 1 takes a name."""
    if not _is_numpy_1() or not node.args:
        return None
    random = importlib.import_module("numpy.random")
    source = upgrade.unpickle(node.args[0])
    state = upgrade.unpickle(node.state) if node.has_state else None
    source = getattr(random, source) if isinstance(source, str) else source
    bits = source() if isinstance(source, type) else source
    if node.name.endswith("__randomstate_ctor"):
        made = random.RandomState(bits)
        made.set_state(state)
        return made
    if state is not None:
        bits.state = state[0] if isinstance(state, tuple) else state
    return bits if node.name.endswith("__bit_generator_ctor") else random.Generator(bits)
