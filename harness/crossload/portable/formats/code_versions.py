"""Tell which Pythons can have compiled pickled bytecode, which another may silently misread."""

from __future__ import annotations

from typing import Any, Sequence

from crossload.portable.formats.pickle_graph import Call, as_bytes

#: From 3.11 on: the opcode that starts a function, and how many empty words follow some opcodes.
_LAYOUTS = {
    "3.11": (151, {25: 4, 106: 4, 107: 2, 116: 5, 171: 4}),
    "3.12": (151, {25: 1, 106: 9, 107: 1, 116: 4, 171: 3}),
    "3.13": (149, {}),
    "3.14": (128, {128: 0}),
    "3.15": (128, {128: 1}),
}
#: Opcodes that 3.9 removed, and those that it added.
_ONLY_IN_38 = {53, 81, 88, 149, 150, 151, 152, 153, 158}
_ONLY_IN_39 = {48, 49, 74, 117, 118, 121, 164, 165}
_BY_ARGUMENTS = {15: ("3.7",), 16: ("3.8", "3.9", "3.10"), 18: tuple(_LAYOUTS)}


def pythons_of(code_objects: Sequence[Call]) -> tuple[str, ...]:
    """Return nothing for a form that is not known."""
    # dill puts a table of lines before the arguments of a code object.
    codes = [code.args[not isinstance(code.args[0], int) :] for code in code_objects if code.args]
    possible = _BY_ARGUMENTS.get(len(codes[0]) if codes else 0, ())
    try:
        fitting = tuple(p for p in possible if all(_fits(code, p) for code in codes))
    except (TypeError, ValueError, IndexError):
        return possible
    return fitting or possible


def _fits(code: Sequence[Any], python: str) -> bool:
    if python == "3.7":
        return True
    instructions = bytes(as_bytes(code[6]))
    words = list(zip(instructions[::2], instructions[1::2]))
    if python in _LAYOUTS:
        start, caches = _LAYOUTS[python]
        return (start, 0) in words and all(
            _empty_words(words, at + 1) == caches[opcode]
            for at, (opcode, _) in enumerate(words)
            if opcode in caches
        )
    # The table of lines covers all instructions only from 3.10 on.
    is_310 = sum(bytes(as_bytes(code[13]))[::2]) == len(instructions)
    others = {"3.8": _ONLY_IN_39, "3.9": _ONLY_IN_38}.get(python, set())
    return is_310 == (python == "3.10") and others.isdisjoint(instructions[::2])


def _empty_words(words: list[tuple[int, int]], start: int) -> int:
    return next((n for n, word in enumerate(words[start : start + 20]) if word != (0, 0)), 0)
