"""Read the pickle of a zipped checkpoint, which has some thirty opcodes for each tensor."""

from __future__ import annotations

import io
import pickle
import struct
from typing import Any, Callable

from crossload.portable.formats.pickle_graph import Call, InertUnpickler

_STOP: Any = pickle._Stop  # type: ignore[attr-defined]
_read_index = struct.Struct("<I").unpack_from


class CheckpointUnpickler(InertUnpickler):
    """Gives the same graph as its base, several times faster: the usual opcodes are inlined."""

    def __init__(self, data: bytes, persistent: Callable[[Any], Any]) -> None:
        self._data, self._stream = data, io.BytesIO(data)
        super().__init__(self._stream, persistent)

    def load(self) -> Any:
        self.read, self.readline = self.source.read, self.source.readline
        self.metastack: list[list[Any]] = []
        self.stack: list[Any] = []
        self.proto = 0
        try:
            return self._run(self._data)
        except _STOP as stop:
            return stop.value

    def _run(self, data: bytes) -> None:
        stack, marks, memo, persistent = self.stack, self.metastack, self.memo, self.persistent_load
        at, end = 0, len(data) - 5  # near the end, the base class tells what is missing
        while True:
            code = data[at] if at < end else 0
            if code == 0x72:  # LONG_BINPUT, which follows nearly every other opcode
                memo[_read_index(data, at + 1)[0]] = stack[-1]
                at += 5
                code = data[at] if at < end else 0
            if code == 0x4B:  # BININT1
                stack.append(data[at + 1])
                at += 2
            elif code == 0x68:  # BINGET
                stack.append(memo[data[at + 1]])
                at += 2
            elif code == 0x28:  # MARK
                marks.append(stack)
                stack, at = [], at + 1
            elif code == 0x74:  # TUPLE
                made, stack, at = tuple(stack), marks.pop(), at + 1
                stack.append(made)
            elif code == 0x52:  # REDUCE
                arguments, at = stack.pop(), at + 1
                stack[-1] = Call(stack[-1], arguments)
            elif code == 0x58:  # BINUNICODE
                start = at + 5
                at = start + _read_index(data, at + 1)[0]
                if at > len(data):
                    raise EOFError
                stack.append(str(data[start:at], "utf-8", "surrogatepass"))
            elif code == 0x86:  # TUPLE2
                second, at = stack.pop(), at + 1
                stack[-1] = (stack[-1], second)
            elif code == 0x85:  # TUPLE1
                stack[-1], at = (stack[-1],), at + 1
            elif code == 0x51:  # BINPERSID
                stack[-1], at = persistent(stack[-1]), at + 1
            elif code in (0x89, 0x29):  # NEWFALSE, EMPTY_TUPLE
                stack.append(False if code == 0x89 else ())
                at += 1
            elif code == 0x4D:  # BININT2
                stack.append(data[at + 1] | data[at + 2] << 8)
                at += 3
            elif code == 0x6A:  # LONG_BINGET
                stack.append(memo[_read_index(data, at + 1)[0]])
                at += 5
            else:
                self.stack, self.append = stack, stack.append
                self.source.skip_to(at)
                self.dispatch[self.read(1)[0]](self)
                stack, at = self.stack, self._stream.tell()
