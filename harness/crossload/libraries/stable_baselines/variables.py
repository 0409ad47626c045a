"""The variables in a file of stable-baselines, the TensorFlow 1 library."""

from __future__ import annotations

import ast
import contextlib
import io
import json
import struct
from typing import Any

from crossload.plugin import Unreadable, pickle_graph, tensors
from crossload.portable.formats.zips import Members, zip_members

#: Each normalisation keeps a sum, a sum of squares and a count.
_STATISTICS = 3


def is_legacy(graph: Any) -> bool:
    """Up to 2.7, a file is a pickled pair: the fields, and the variables."""
    is_pair = isinstance(graph, tuple) and len(graph) == 2 and isinstance(graph[0], dict)
    return is_pair and {"policy", "observation_space"} <= graph[0].keys()


def is_unnamed(variables: dict[str, Any]) -> bool:
    return all(name.isdecimal() for name in variables)


def variables_in(fields: dict[str, Any], saved: Any) -> tuple[dict[str, tensors.StoredTensor], int]:
    """Each variable once, and how many entries were dropped. Unnamed ones go by position."""
    named = pickle_graph.as_dict(saved)
    if named is not None:
        return {str(name): _variable(node) for name, node in named.items()}, 0
    entries = [_variable(node) for node in saved]
    kept = _without_repeats(fields, entries)
    return {str(position): tensor for position, tensor in enumerate(kept)}, len(entries) - len(kept)


def _without_repeats(
    fields: dict[str, Any], entries: list[tensors.StoredTensor]
) -> list[tensors.StoredTensor]:
    """Before 2.6, DDPG and SAC saved all variables, the same again, then DDPG its statistics.

    The layout says which entries repeat. Equal values do not: a target network starts as a copy.
    """
    if not fields.keys() & {"critic_l2_reg", "target_entropy"}:
        return entries
    normalised = sum(
        fields.get(f"normalize_{what}") is True for what in ("observations", "returns")
    )
    for statistics in (normalised * _STATISTICS, 0):  # before 2.5 they were not saved
        half, odd = divmod(len(entries) - statistics, 2)
        is_whole = "target_entropy" in fields or _has_target_network(entries[:half])
        if half > 0 and not odd and is_whole and all(map(_is_copy, entries[:half], entries[half:])):
            return entries[:half] + entries[2 * half :]
    return entries  # the earliest releases saved each variable once


def _has_target_network(entries: list[tensors.StoredTensor]) -> bool:
    """All of DDPG's variables are the networks, up to two noisy actors, then the targets."""
    shapes = [entry.shape for entry in entries]
    sizes = range(len(shapes) // 4 + 1, len(shapes) // 2 + 1)
    return any(shapes[:size] == shapes[-size:] and shapes[size - 1] == (1,) for size in sizes)


def _is_copy(one: tensors.StoredTensor, two: tensors.StoredTensor) -> bool:
    return one[:2] == two[:2] and bool(one.read().tobytes() == two.read().tobytes())


def _variable(node: Any) -> tensors.StoredTensor:
    tensor = tensors.as_tensor(node) or tensors.as_other_array(node)
    if tensor is None:
        raise Unreadable("one of its variables is not an array")
    return tensor


def variables_in_zip(
    members: Members, resources: contextlib.ExitStack
) -> dict[str, tensors.StoredTensor]:
    """Since 2.8 they are an .npz, whose order another member gives."""
    arrays = zip_members(io.BytesIO(members["parameters"]()), resources, depth=1)
    return {name: _npy(arrays[f"{name}.npy"]()) for name in json.loads(members["parameter_list"]())}


def _npy(data: bytes) -> tensors.StoredTensor:
    end = 10 + struct.unpack("<H", data[8:10])[0]
    header = ast.literal_eval(data[10:end].decode("latin1")[:1000])
    dtype = header["descr"]
    if not tensors.is_number_code(dtype[1:]):
        raise Unreadable("one of its variables is not an array of numbers")
    return tensors.as_array(
        data[end:], dtype[1:], lambda: dtype, header["shape"], header["fortran_order"]
    )
