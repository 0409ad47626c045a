"""Recognizing pickled code, and the few functions that can be understood without running them."""

from __future__ import annotations

from typing import Any, NamedTuple

from crossload.portable.formats.pickle_graph import Call, Global, as_bytes, as_dict, walk

_CODE_MAKERS = ("types.CodeType", "dill._dill._create_code", "marshal.loads")
#: `return name`, for a function's only free variable, on 3.6-3.10, 3.11-3.12, then 3.13 to 3.15.
_RETURNS_FREE_VARIABLE = (
    "88005300",
    "9501970089015300",
    "3e01950054012400",
    "3c01800053012300",
    "3a018000000052012100",
)
#: `return 0.3`, on 3.6-3.10, then 3.11 to 3.15, and the index of that constant.
_RETURNS_CONSTANT = {
    "64015300": 1,
    "970064015300": 1,
    "97007901": 1,
    "95006701": 1,
    "800052002300": 0,
    "8000000051002100": 0,
}


class PickledFunction(NamedTuple):
    module: str
    qualname: str
    code: Call
    closure: list[Any]


def is_code(node: Any) -> bool:
    """Whether unpickling this node would make a code object, or the means to make one."""
    if isinstance(node, Global):
        return str(node) in _CODE_MAKERS
    if isinstance(node, Call):
        return node.name.endswith(("._builtin_type", "._load_type")) and node.args == ("CodeType",)
    # An object can keep a whole pickle as its state.
    is_pickle = isinstance(node, (bytes, bytearray)) and node[:1] == b"\x80" and node[-1:] == b"."
    return is_pickle and (b"CodeType" in node or b"_create_code" in node)


def holds_code(graph: Any) -> bool:
    return any(map(is_code, walk(graph)))


def code_objects(graph: Any) -> list[Call]:
    return [node for node in walk(graph) if isinstance(node, Call) and is_code(node.function)]


def as_function(node: Any) -> PickledFunction | None:
    """A function that cloudpickle saved by value."""
    if not isinstance(node, Call):
        return None
    try:
        if node.name.endswith("._fill_function") and len(node.args) == 2:  # before cloudpickle 1.3
            code, state = node.args[0].args[0], node.args[1]
            closure = state["closure_values"] or []
            return PickledFunction(state["module"], state.get("qualname", ""), code, list(closure))
        for effect in node.effects:
            if effect.name.endswith("._function_setstate"):
                state = as_dict(effect.args[1][1]) or {}
                closure = [cell.args[0] for cell in state["__closure__"] or ()]
                return PickledFunction(
                    state["__module__"], state["__qualname__"], node.args[0], closure
                )
    except (AttributeError, IndexError, KeyError, TypeError):
        pass  # another shape than cloudpickle's
    return None


def constant_of(function: PickledFunction) -> Any:
    """The node that a function of one argument always returns; None if that is not evident."""
    arguments = function.code.args if isinstance(function.code, Call) else ()
    places = [place for place, item in enumerate(arguments) if not isinstance(item, int)]
    if not places or arguments[0] != 1:
        return None
    instructions, constants = bytes(as_bytes(arguments[places[0]])).hex(), arguments[places[1]]
    if instructions in _RETURNS_FREE_VARIABLE and len(function.closure) == 1:
        return function.closure[0]
    if instructions in _RETURNS_CONSTANT:
        return constants[_RETURNS_CONSTANT[instructions]]
    return None
