"""Watch what a model's unknown code runs, since equal answers say little about other versions."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Iterator

from crossload.portable import unknown_code
from crossload.portable.pickled.parts import is_model
from crossload.portable.protocol import FileCase
from crossload.portable.registry import objects_of
from crossload.portable.snapshot import arrays
from crossload.portable.third_party.membership import PACKAGES, is_third_partys
from crossload.portable.third_party.objects import is_compiled
from crossload.portable.unknown_code import (
    is_known,
    is_own,
    is_standard,
    package_of,
    package_running,
)

#: These only carry a model's calls or its state.
_CARRIERS = ("crossload", "cloudpickle", "dill", "joblib")


class CodeWatch:
    def __init__(self, model: Any, file: FileCase | None) -> None:
        self._is_users_file = is_users_file = file is not None
        self._folders = dict(zip(file.first_paths, file.first_contents)) if file else {}
        classes, functions = unknown_code.code_in(model)
        #: Top-level packages that no plugin knows, and the known ones that those call.
        self._unknown = {package_of(one) for one in (*classes, *functions)}
        self._called = {package for package in self._unknown if is_known(package)} - {"numpy"}
        self._unknown -= {*self._called, "numpy"}
        if not all(map(is_standard, self._called)):  # a library's models keep its own functions
            models = filter(is_model, unknown_code.everything_in(model))
            self._called -= {package_of(type(one)) for one in models}
        self._unknown |= PACKAGES
        self._bases = {package_of(base) for one in classes for base in one.__mro__}
        #: Each function of the user's by its code, with its name and its class.
        self._own: dict[CodeType, tuple[str, Any, type | None]] = {
            function.__code__: (f"{owner.__name__}.{name}", function, owner)
            for owner in classes
            if is_own(package_of(owner), is_users_file)
            for name, function in unknown_code.methods_of(owner).items()
        }
        for function in functions:
            if is_own(package_of(function), is_users_file):
                self._own.setdefault(function.__code__, (function.__name__, function, None))
        #: Whether each has run on rows that the user chose.
        self._ran: dict[CodeType, bool] = {}
        self._is_given = False
        #: The ids of what third parties' functions got as their first argument, on such rows.
        self._receivers: set[int] = set()

    @property
    def has_own_code(self) -> bool:
        return bool(self._own)

    @property
    def _is_needed(self) -> bool:
        """In a matrix the versions are given, so only the user's own code raises a question."""
        return self.has_own_code or self._is_users_file

    def has_run(self, value: Any) -> bool:
        """Whether this function, or any method of this object, has run on the user's rows."""
        if is_third_partys(value):  # compiled code has no frames to show it
            return id(value) in self._receivers or is_compiled(value)
        return any(
            is_given
            and (value is self._own[code][1] or isinstance(value, self._own[code][2] or ()))
            for code, is_given in self._ran.items()
        )

    def has_ever_run(self, function: Any) -> bool:
        return getattr(function, "__code__", None) in self._ran

    @contextlib.contextmanager
    def watching(self, *, is_given: bool) -> Iterator[None]:
        self._is_given, before = is_given, sys.getprofile()
        with contextlib.ExitStack() as stack:
            if self._unknown and self._is_needed:
                if "joblib" in sys.modules:  # another process would not be watched
                    stack.enter_context(sys.modules["joblib"].parallel_backend("sequential"))
                for set_profile in (threading.setprofile, sys.setprofile):
                    stack.callback(set_profile, before)
                    set_profile(self._note)
            yield

    def _note(self, frame: FrameType, event: str, _: Any) -> None:
        if event != "call":
            return
        package, caller = package_running(frame), frame.f_back
        if package in self._unknown:
            code = frame.f_code
            if code in self._own:
                self._ran[code] = self._ran.get(code, False) or self._is_given
            if self._is_given and code.co_argcount:
                self._receivers.add(id(frame.f_locals.get(code.co_varnames[0])))
            # An operator on an array calls no function that would show here.
            if any(map(_is_made_of_numpy, frame.f_locals.values())):
                self._called.add("numpy")
        elif caller and package_running(caller) in self._unknown:
            (self._called if is_known(package) else self._unknown).add(package)

    def record(self) -> dict[str, Any]:
        """Return it as `verdicts.snapshots.Code` reads it."""
        packages = {*self._unknown, *self._called} if self._is_needed else set()
        for code in self._ran:  # nor does a call of compiled code
            for value in unknown_code.named_by(self._own[code][1]):
                is_ufunc = type(value).__name__ == "ufunc"
                packages.update(_homes_of(value) if is_ufunc else [package_of(value)])
        others = (p for p in packages if not is_standard(p) and p not in _CARRIERS)
        names = {unknown_code.distribution_of(p) for p in others if not self._is_own(p)}
        return {
            "distributions": sorted(names - {""}),
            "bases": sorted(map(unknown_code.distribution_of, filter(objects_of, self._bases))),
            "functions": [self._describe(code) for code in self._own],
        }

    def _is_own(self, package: str) -> bool:
        return is_own(package, self._is_users_file)

    def _describe(self, code: CodeType) -> dict[str, Any]:
        name, function, owner = self._own[code]
        source, is_bytecode = unknown_code.source_digest(function, owner, self._folders), False
        if unknown_code.is_by_value(function) or "<" in function.__qualname__:
            source, is_bytecode = function.__qualname__, True
        # Code in another folder may read other data files.
        place = inspect.getfile(function) if self._is_users_file and not is_bytecode else ""
        places = [place] + [
            content + place[len(folder) :]
            for folder, content in self._folders.items()
            if place.startswith(folder + os.sep)
        ]
        return {
            "name": name,
            "source": source,
            "places": [hashlib.sha256(ascii(one).encode()).hexdigest()[:16] for one in places],
            "is_bytecode": is_bytecode,
            "ran_on": {None: "", False: "generated", True: "given"}[self._ran.get(code)],
        }


def _is_made_of_numpy(value: Any) -> bool:
    return hasattr(type(value), "__array__") and not arrays.is_tensor(value)


def _homes_of(ufunc: Any) -> list[str]:
    """A ufunc names no module."""
    is_numpys = getattr(sys.modules["numpy"], ufunc.__name__, None) is ufunc
    return ["numpy"] if is_numpys else ["numpy", "scipy"]
