"""Reading a pickle into a graph that says what it would do, without doing any of it.

Plain values and containers come out as themselves. Each name that the pickle would import is a
`Global`, and each call that it would make is a `Call`. Nothing is imported and nothing is called.
"""

from __future__ import annotations

import _compat_pickle
import pickle
import struct
from typing import IO, Any, Callable, Iterator

from crossload.portable.errors import Unreadable

MAX_DEPTH = 100
_MAX_KEY_ITEMS = 1000
_NO_STATE = object()


class Global:
    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


class Call:
    """`function(*args)`, or with `is_new`, `function.__new__(function, *args, **kwargs)`."""

    def __init__(self, function: Any, args: Any, kwargs: Any = None, is_new: bool = False) -> None:
        if not isinstance(args, tuple):
            raise pickle.UnpicklingError("a call's arguments are not a tuple")
        self.function, self.args, self.kwargs, self.is_new = function, args, kwargs or {}, is_new
        self.state: Any = _NO_STATE
        self.appended: list[Any] = []
        self.items: list[tuple[Any, Any]] = []
        #: Calls made for their effect on this object, as cloudpickle fills a function in.
        self.effects: list[Call] = []

    @property
    def has_state(self) -> bool:
        return self.state is not _NO_STATE

    @property
    def name(self) -> str:
        """The dotted name of what is called; for protocols 0 and 1, that of the object's class."""
        name = str(self.function) if isinstance(self.function, Global) else ""
        return str(self.args[0]) if name == "copyreg._reconstructor" and self.args else name

    # What the unpickler does to a list or a dict.
    def append(self, item: Any) -> None:
        self.appended.append(item)

    def extend(self, items: list[Any]) -> None:
        self.appended.extend(items)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))


def read_pickle(stream: IO[bytes], persistent: Callable[[Any], Any] | None = None) -> Any:
    return InertUnpickler(stream, persistent).graph()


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
    if isinstance(node, Call) and node.name in (
        "_codecs.encode",
        "builtins.bytes",
        "builtins.bytearray",
    ):
        node = node.args[0] if node.args else b""
        if isinstance(node, Call):
            return as_bytes(node)
    if isinstance(node, str):
        return node.encode("latin1")
    if not isinstance(node, (bytes, bytearray)):
        raise Unreadable("it has something else where bytes belong")
    return node


def walk(root: Any) -> Iterator[Any]:
    """Each node once, however they share each other or loop."""
    seen, waiting = set(), [root]
    while waiting:
        node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        if isinstance(node, Call):
            waiting += [node.function, node.args, node.kwargs, node.state]
            waiting += [node.appended, node.items, node.effects]
        elif isinstance(node, dict):
            waiting += [*node, *node.values()]
        elif isinstance(node, (list, tuple, set, frozenset)):
            waiting += [item for item in node if not isinstance(item, (int, float))]


def _checked_key(key: Any) -> Any:
    """Hashing a tuple that nests deeply, or shares itself, would crash or never end."""
    waiting, count = [key], 0
    while waiting:
        item = waiting.pop()
        if isinstance(item, (tuple, frozenset)):
            count += len(item)
            if count > _MAX_KEY_ITEMS:
                raise Unreadable(f"its pickle has a key of over {_MAX_KEY_ITEMS} items")
            waiting += item
    return key


_Base: Any = pickle._Unpickler  # the pure-Python one, whose every opcode can be replaced


class InertUnpickler(_Base):  # type: ignore[misc]
    """It also reads protocol 5 on Python 3.7."""

    def __init__(self, stream: IO[bytes], persistent: Callable[[Any], Any] | None = None) -> None:
        super().__init__(_Bounded(stream), encoding="latin1")
        self._persistent = persistent

    def graph(self) -> Any:
        try:
            return self.load()
        except Unreadable:
            raise
        except EOFError:
            raise Unreadable("its pickle is truncated") from None
        except KeyError:
            raise Unreadable("it is no pickle, or a damaged one") from None
        except Exception as error:
            raise Unreadable(f"it is no pickle, or a damaged one ({error})") from None

    def find_class(self, module: str, name: str) -> Global:
        if self.proto < 3:
            moved = (_compat_pickle.IMPORT_MAPPING.get(module, module), name)
            module, name = _compat_pickle.NAME_MAPPING.get((module, name), moved)
        return Global(module, name)

    def persistent_load(self, identity: Any) -> Any:
        if self._persistent is None:
            raise pickle.UnpicklingError("it refers to data outside itself")
        return self._persistent(identity)

    def get_extension(self, code: int) -> None:
        raise pickle.UnpicklingError("it uses the extension registry")

    def _instantiate(self, function: Any, args: list[Any]) -> None:
        self.append(Call(function, tuple(args)))

    def _protocol(self) -> None:
        self.proto = self.read(1)[0]
        if self.proto > 5:
            raise Unreadable(f"it has pickle protocol {self.proto}", "Upgrade crossload.")

    def _frame(self) -> None:
        self.read(8)  # frames only help buffering, and reading one whole would copy it

    def _bytearray(self) -> None:
        self.append(bytearray(self.read(struct.unpack("<Q", self.read(8))[0])))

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
        if not isinstance(self.stack[-1], Call):
            raise pickle.UnpicklingError("it gives state to something that is no object")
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

    def readline(self) -> bytes:
        line = self._stream.readline()
        self._left -= len(line)
        if not line.endswith(b"\n"):
            raise EOFError
        return line
