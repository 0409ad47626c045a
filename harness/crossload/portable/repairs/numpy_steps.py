"""Carry numpy's arrays and generators from one major release into another."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

from crossload.portable.formats.pickle_graph import Call
from crossload.portable.steps import step

RANDOM_MAKERS = {
    "__randomstate_ctor": "RandomState",
    "__generator_ctor": "Generator",
    "__bit_generator_ctor": "BitGenerator",
}


def _is_numpy_1() -> bool:
    return str(importlib.import_module("numpy").__version__).startswith("1.")


@step("numpy.core*", "numpy._core*", on="name")
def numpy_core(module: str, name: str, upgrade: Any) -> Any:
    core = "numpy.core" if _is_numpy_1() else "numpy._core"
    if module.startswith("numpy._core") and _is_numpy_1():
        upgrade.record("numpy 2's arrays are stored as numpy 1 reads them")
    return getattr(importlib.import_module(".".join([core, *module.split(".")[2:]])), name, None)


@step(*(f"numpy.random._pickle.{maker}" for maker in RANDOM_MAKERS), on="call")
def generator_for_numpy_1(node: Call, upgrade: Any) -> Any:
    """Later releases give these a class or an object, where numpy 1 takes a name."""
    kind = RANDOM_MAKERS[node.name.rpartition(".")[2]]
    return random_source(kind, node, upgrade) if _is_numpy_1() else None


def random_source(kind: str, node: Call, upgrade: Any) -> Any:
    """Build a generator of this kind from its state alone."""
    from numpy import random

    # numpy 2 keeps a generator's state in its bit generator, paired with the seed sequence.
    saved = node.state if node.has_state and node.state is not None else node.args[0].state
    is_paired = isinstance(saved, tuple) and isinstance(saved[0], dict)
    state, seeds = upgrade.unpickle(saved[0] if is_paired else saved), None
    if is_paired:
        with contextlib.suppress(Exception):  # only `spawn` needs it
            seeds = upgrade.unpickle(saved[1])
    if kind != "RandomState":
        bits = getattr(random, state["bit_generator"])(seeds)
        bits.state = state
        return random.Generator(bits) if kind == "Generator" else bits
    if isinstance(state, dict) and state["bit_generator"] == "MT19937":  # a form that all accept
        words = state["state"]
        state = ("MT19937", words["key"], words["pos"], state["has_gauss"], state["gauss"])
    source = random.RandomState(
        getattr(random, state["bit_generator"])() if isinstance(state, dict) else 0
    )
    source.set_state(state)
    return source
