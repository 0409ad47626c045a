"""Reading a pickle into a graph that says what it would do, without doing any of it.

Plain values and containers come out as themselves. Each name that the pickle would import is a
`Global`, and each call that it would make is a `Call`. Nothing is imported and nothing is called.
"""

from __future__ import annotations

import _compat_pickle
import codecs
import itertools
import pickle
import struct
from typing import IO, Any, Callable, Iterator

from crossload.portable.errors import Damaged, OverLimit, Unreadable, Unrecognized
from crossload.portable.formats import signatures

MAX_DEPTH = 100
_MAX_KEY_ITEMS = 1000
_BLOCK = 1 << 20
_NO_STATE = object()
_NUMBERS = {int, float, bool}
#: Protocols up to 2 write bytes as a call to one of these.
BYTES_MAKERS = ("_codecs.encode", "builtins.bytes", "builtins.bytearray")
_positions = itertools.count()


class Global:
    def __init__(self, module: str, name: str) -> None:
        self.module, self.name, self.dotted = module, name, f"{module}.{name}"

    def __str__(self) -> str:
        return self.dotted


class Call:
    """`function(*args)`, or with `is_new`, `function.__new__(function, *args, **kwargs)`."""

    def __init__(self, function: Any, args: Any, kwargs: Any = None, is_new: bool = False) -> None:
        if not isinstance(args, tuple):
            raise pickle.UnpicklingError("a call's arguments are not a tuple")
        self.function, self.args, self.kwargs, self.is_new = function, args, kwargs or {}, is_new
        name = function.dotted if isinstance(function, Global) else ""
        #: The dotted name of what is called; for protocols 0 and 1, that of the object's class.
        self.name = str(args[0]) if name == "copyreg._reconstructor" and args else name
        self.position = next(_positions)
        self.state: Any = _NO_STATE
        self.appended: list[Any] = []
        self.items: list[tuple[Any, Any]] = []
        #: Calls made for their effect on this object, as cloudpickle fills a function in.
        self.effects: list[Call] = []

    @property
    def has_state(self) -> bool:
        return self.state is not _NO_STATE

    # What the unpickler does to a list or a dict.
    def append(self, item: Any) -> None:
        self.appended.append(item)

    def extend(self, items: list[Any]) -> None:
        self.appended.extend(items)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))


def read_pickle(stream: IO[bytes], persistent: Callable[[Any], Any] | None = None) -> Any:
    return InertUnpickler(stream, persistent).graph()


def protocol_of(head: bytes) -> int:
    """The protocol of a pickle that starts with these bytes; 0 for protocols 0 and 1."""
    return head[1] if head[:1] == b"\x80" and len(head) > 1 else 0


def as_dict(node: Any) -> dict[Any, Any] | None:
    """The items of a dict or an OrderedDict."""
    if isinstance(node, Call) and node.name == "collections.OrderedDict":
        pairs = [*(node.args[0] if node.args else ()), *node.items]
        return {_checked_key(key): value for key, value in pairs}
    return node if isinstance(node, dict) else None


def attributes_of(node: Any) -> dict[Any, Any] | None:
    """What an object's `__dict__` would be given."""
    return as_dict(node.state) if isinstance(node, Call) else None


def as_bytes(node: Any) -> bytes | bytearray:
    """Protocols up to 2 spell bytes as a call, and Python 2 as text."""
    if isinstance(node, Call) and node.name in BYTES_MAKERS:
        node = node.args[0] if node.args else b""
        if isinstance(node, Call):
            return as_bytes(node)
    if isinstance(node, str):
        return node.encode("latin1")
    if not isinstance(node, (bytes, bytearray)):
        raise Unreadable("a value that is not bytes where bytes are expected")
    return node


def position_of(node: Any) -> int:
    """A sort key that puts the members of a set in the order in which they were pickled."""
    if isinstance(node, (tuple, frozenset)):
        return max(map(position_of, node), default=-1)
    return node.position if isinstance(node, Call) else -1


def walk(root: Any, shortcut: Callable[[Call], Any] | None = None) -> Iterator[Any]:
    """Yield each node once, even where nodes are shared or form a cycle.

    `shortcut` may give the only parts of a call that are worth a visit, or None.
    """
    seen, waiting = set(), [root]
    while waiting:
        node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        if isinstance(node, Call):
            parts = shortcut and shortcut(node)
            if parts:
                waiting += parts
                continue
            waiting += (node.function, node.args)
            if node.kwargs or node.state is not _NO_STATE:
                waiting += (node.kwargs, node.state)
            if node.appended or node.items or node.effects:
                waiting += (node.appended, node.items, node.effects)
        elif isinstance(node, dict):
            waiting += [*node, *node.values()]
        elif isinstance(node, (list, tuple, set, frozenset)):
            for item in node:
                if type(item) not in _NUMBERS:
                    waiting.append(item)


def _checked_key(key: Any) -> Any:
    """Hashing a tuple that nests deeply, or shares itself, would crash or never end."""
    if type(key) is str:
        return key
    waiting, count = [key], 0
    while waiting:
        item = waiting.pop()
        if isinstance(item, (tuple, frozenset)):
            count += len(item)
            if count > _MAX_KEY_ITEMS:
                raise OverLimit(f"its pickle has a key of over {_MAX_KEY_ITEMS} items")
            waiting += item
    return key


_Base: Any = pickle._Unpickler  # the pure-Python one, whose every opcode can be replaced


class InertUnpickler(_Base):  # type: ignore[misc]
    """Builds the graph. It reads protocol 5 even on Python 3.7."""

    def __init__(self, stream: IO[bytes], persistent: Callable[[Any], Any] | None = None) -> None:
        self.source: Any = stream if isinstance(stream, _Bounded) else _Bounded(stream)
        super().__init__(self.source, encoding="latin1")
        self._persistent = persistent

    def graph(self) -> Any:
        try:
            return self.load()
        except (Unreadable, MemoryError, OSError):
            raise
        except RecursionError:
            raise OverLimit("its pickle is nested too deeply") from None
        except Exception as error:
            # Protocols 0 and 1 have no signature, so text can get this far.
            if not self.proto and not self.memo:
                raise Unrecognized(signatures.UNRECOGNIZED) from None
            if isinstance(error, EOFError):
                raise Damaged("its pickle is truncated") from None
            cause = "an unknown opcode" if isinstance(error, KeyError) else error
            raise Damaged(f"its pickle is damaged ({cause})") from None

    def find_class(self, module: str, name: str) -> Global:
        if (module, name) == ("__builtin__", "__main__"):  # dill's name for a script's globals
            return Global("__main__", "__dict__")
        if self.proto < 3:
            moved = (_compat_pickle.IMPORT_MAPPING.get(module, module), name)
            module, name = _compat_pickle.NAME_MAPPING.get((module, name), moved)
        return Global(module, name)

    def persistent_load(self, identity: Any) -> Any:
        if self._persistent is None:
            raise Unreadable("its pickle refers to data that is stored outside it")
        return self._persistent(identity)

    def get_extension(self, code: int) -> None:
        raise Unreadable("its pickle uses copyreg's extension registry")

    def _instantiate(self, function: Any, args: list[Any]) -> None:
        self.append(Call(function, tuple(args)))

    def _protocol(self) -> None:
        self.proto = self.read(1)[0]
        if self.proto > 5:
            raise Unreadable(f"it has pickle protocol {self.proto}", "Upgrade crossload.")

    def _frame(self) -> None:
        self.read(8)  # frames only help buffering, and reading one whole would copy it

    def _bytearray(self) -> None:
        made = bytearray()
        for block in self.source.blocks(struct.unpack("<Q", self.read(8))[0]):
            made += block
        self.append(made)

    def _text(self, length_format: str) -> None:
        size = struct.unpack(length_format, self.read(struct.calcsize(length_format)))[0]
        if size <= _BLOCK:
            self.append(str(self.read(size), "utf-8", "surrogatepass"))
            return
        # Protocol 2 writes an array as text. Decoded at once, it would be in memory twice.
        decoder, text = codecs.getincrementaldecoder("utf-8")("surrogatepass"), ""
        for block in self.source.blocks(size):
            text += decoder.decode(block)
        decoder.decode(b"", True)
        self.append(text)

    def _reduce(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = Call(self.stack[-1], args)

    def _new(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = Call(self.stack[-1], args, is_new=True)

    def _new_with_keywords(self) -> None:
        kwargs, args = self.stack.pop(), self.stack.pop()
        self.stack[-1] = Call(self.stack[-1], args, kwargs, is_new=True)

    def _build(self) -> None:
        state = self.stack.pop()
        if isinstance(self.stack[-1], Global):
            raise Unreadable(f"its pickle changes the state of {self.stack[-1]}")
        if not isinstance(self.stack[-1], Call):
            raise pickle.UnpicklingError("it sets the state of a plain value")
        self.stack[-1].state = state

    def _pop(self) -> None:
        if not self.stack:
            self.pop_mark()
        elif isinstance(self.stack[-1], Call):
            dropped = self.stack.pop()
            if dropped.args and isinstance(dropped.args[0], Call):
                dropped.args[0].effects.append(dropped)
            elif not dropped.is_new and self.stack and isinstance(self.stack[-1], Call):
                self.stack[-1].effects.append(dropped)
        else:
            self.stack.pop()

    dispatch = {
        **_Base.dispatch,
        0x80: _protocol,
        0x95: _frame,
        0x96: _bytearray,
        ord("X"): lambda self: self._text("<I"),
        0x8D: lambda self: self._text("<Q"),
        0x97: lambda self: self.persistent_load(None),  # NEXT_BUFFER
        0x98: lambda self: None,  # READONLY_BUFFER
        ord("R"): _reduce,
        0x81: _new,
        0x92: _new_with_keywords,
        ord("b"): _build,
        ord("0"): _pop,
    }


def _checking_keys(opcode: bytes, keys: slice) -> None:
    original = InertUnpickler.dispatch[opcode[0]]

    def checked(self: Any) -> None:
        for key in self.stack[keys]:
            _checked_key(key)
        original(self)

    InertUnpickler.dispatch[opcode[0]] = checked


_checking_keys(pickle.SETITEM, slice(-2, -1))
_checking_keys(pickle.SETITEMS, slice(None, None, 2))
_checking_keys(pickle.DICT, slice(None, None, 2))
_checking_keys(pickle.ADDITEMS, slice(None))
_checking_keys(pickle.FROZENSET, slice(None))


class _Bounded:
    """Refuses to read past the end, before any memory is set aside for it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        position = stream.tell()
        self._left = stream.seek(0, 2) - position
        stream.seek(position)

    def read(self, size: int) -> bytes:
        self._left -= size
        if self._left < 0 or size < 0:
            raise EOFError
        return self._stream.read(size)

    def blocks(self, size: int) -> Iterator[bytes]:
        if size > self._left:
            raise EOFError
        return (self.read(min(_BLOCK, size - start)) for start in range(0, size, _BLOCK))

    def skip_to(self, position: int) -> None:
        self._left -= position - self._stream.tell()
        self._stream.seek(position)

    def readline(self) -> bytes:
        line = self._stream.readline()
        self._left -= len(line)
        if not line.endswith(b"\n"):
            raise EOFError
        return line
