"""Rebuild objects whose pickled form changed between versions."""

from __future__ import annotations

import collections
import contextlib
import importlib
import importlib.util
import inspect
import numbers
from typing import Any, Callable

from crossload import schedules
from crossload.libraries.sb3.loading import moved_names
from crossload.plugin import Unreadable, pickle_graph, step
from crossload.portable.formats import bytecode
from crossload.portable.repairs.numpy_steps import random_source
from crossload.portable.unpickle import Upgrade

_SB3_UTILS = "stable_baselines3.common.utils"
_RANDOM_MAKERS = {
    "__RandomState_ctor": "RandomState",
    "__randomstate_ctor": "RandomState",
    "__generator_ctor": "Generator",
    "_generator_ctor": "Generator",  # gym's own subclass
    "__bit_generator_ctor": "BitGenerator",
}


@step("*", on="name")
def moved_name(module: str, name: str, upgrade: Upgrade) -> Any:
    return moved_names.resolve(module, name, upgrade.memo["aliases"])


def constant_schedule(value: float) -> Any:
    """The library's own where it is installed, so that saving again needs no crossload."""
    return _library_schedule("ConstantSchedule", "constant_fn", schedules.Constant, value)


def linear_schedule(start: float, end: float, end_fraction: float) -> Any:
    arguments = start, end, end_fraction
    return _library_schedule("LinearSchedule", "get_linear_fn", schedules.Linear, *arguments)


def _library_schedule(newer: str, older: str, ours: Callable[..., Any], *arguments: float) -> Any:
    if not importlib.util.find_spec("stable_baselines3"):
        return ours(*arguments)
    utils = importlib.import_module(_SB3_UTILS)
    return (getattr(utils, newer, None) or getattr(utils, older, ours))(*arguments)


@step("*", on="call")
def rebuild_schedule(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    function, state = bytecode.as_function(node), pickle_graph.attributes_of(node) or {}
    if function is not None:
        constant = bytecode.constant_of(function)
        value = (
            None
            if constant is None or bytecode.holds_code(constant)
            else upgrade.unpickle(constant)
        )
        if isinstance(value, numbers.Real):
            return constant_schedule(float(value))
        name = f"{function.module}.{function.qualname}"
        if name == f"{_SB3_UTILS}.get_schedule_fn.<locals>.<lambda>":  # it only calls float()
            return upgrade.unpickle(function.closure[0])
        if name == f"{_SB3_UTILS}.get_linear_fn.<locals>.func":
            end, end_fraction, start = map(
                upgrade.unpickle, function.closure
            )  # in the order of their names
            return linear_schedule(start, end, end_fraction)
    elif node.name == f"{_SB3_UTILS}.ConstantSchedule":
        return constant_schedule(upgrade.unpickle(state["val"]))
    elif node.name == f"{_SB3_UTILS}.LinearSchedule":
        return linear_schedule(
            *(upgrade.unpickle(state[key]) for key in ("start", "end", "end_fraction"))
        )
    elif node.name == f"{_SB3_UTILS}.FloatSchedule":
        return upgrade.unpickle(state["value_schedule"])
    return None


@step("gym.spaces.*", "gymnasium.spaces.*", on="call")
def rebuild_space(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    state, kind = pickle_graph.attributes_of(node), node.name.rpartition(".")[2]
    if not state:
        return None

    def get(*names: str) -> Any:
        return next((upgrade.unpickle(state[name]) for name in names if name in state), None)

    start = get("start")
    offset = (
        {} if start is None or not importlib.import_module("numpy").any(start) else {"start": start}
    )
    space_class = upgrade.unpickle(node.function if node.is_new else node.args[0])
    if kind == "Box":
        space = space_class(get("low"), get("high"), dtype=get("dtype"))
    elif kind == "Discrete":
        dtype = {} if str(get("dtype")) == "int64" else {"dtype": get("dtype")}
        space = space_class(int(get("n")), **offset, **dtype)
    elif kind == "MultiDiscrete":
        dtype = {} if str(get("dtype")) in ("int64", "uint32") else {"dtype": get("dtype")}
        space = space_class(get("nvec"), **offset, **dtype)
    elif kind == "MultiBinary":
        space = space_class(get("n"))
    elif kind == "Tuple":
        space = space_class(tuple(get("spaces")))
    elif kind == "Dict":
        parts = collections.OrderedDict(get("spaces"))
        space = space_class(parts)
        space.spaces = type(space.spaces)(parts)  # some versions sort them, which moves the inputs
    else:
        return None
    # gym's RandomState has no counterpart in gymnasium. It only drives `sample`.
    with contextlib.suppress(Exception):
        generator = get("_np_random", "np_random")
        if generator is not None and type(generator) is type(space.np_random):
            vars(space)["_np_random" if "_np_random" in vars(space) else "np_random"] = generator
    return space


@step(*(f"*.{maker}" for maker in _RANDOM_MAKERS), on="call")
def rebuild_random_source(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    return random_source(_RANDOM_MAKERS[node.name.rpartition(".")[2]], node, upgrade)


@step("stable_baselines3.common.noise.*", on="call")
def rebuild_action_noise(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """Since 2.0 it rounds to a `_dtype`; before, it drew float64."""
    state = pickle_graph.attributes_of(node)
    if "_mu" not in (state or ()):
        return None
    import numpy

    noise_class, attributes = upgrade.unpickle(node.function), upgrade.unpickle(state)
    if "dtype" in inspect.signature(noise_class).parameters:
        attributes.setdefault("_dtype", numpy.float64)
    elif numpy.dtype(attributes.get("_dtype", "float64")) != "float64":
        raise Unreadable("it rounds its noise to a dtype, which this release cannot do")
    noise = noise_class.__new__(noise_class)
    vars(noise).update(attributes)
    return noise


@step("torch.device", on="call")
def rebuild_device(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    if node.args[:1] == ("cpu",):
        return None
    import torch

    return None if torch.cuda.is_available() else torch.device("cpu")
