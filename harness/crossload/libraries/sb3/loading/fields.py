"""Reading each field on its own, and reporting all failures together."""

from __future__ import annotations

import difflib
import importlib
import platform
import sys
from typing import Any, Collection, Mapping

from crossload.plugin import SavedFile
from crossload.portable.errors import LoadError, describe_error, warn
from crossload.portable.unpickle import Upgrade

ON_ERROR = ("raise", "none", "omit")
_PACKAGES = ("stable_baselines3", "stable_baselines", "torch", "numpy", "gymnasium", "gym")


class FieldReader:
    def __init__(
        self,
        file: SavedFile,
        custom_objects: Mapping[str, Any] | None,
        aliases: Mapping[str, Any] | None,
        on_error: str,
    ) -> None:
        self.file = file
        self.unpickler = Upgrade(file.versions.get("python"), ["stable_baselines3"])
        self.aliases = self.unpickler.memo["aliases"] = aliases or {}
        self.failures: dict[str, str] = {}
        self.on_error = on_error
        self._custom = dict(custom_objects or {})
        if file.trailing:
            warn(f"{file.name}: only its first object is loaded. {file.trailing.capitalize()}.")
        for name in self._custom:
            if name not in file.fields:
                nearest = difflib.get_close_matches(str(name), file.fields, n=1, cutoff=0)
                hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
                warn(f"custom_objects has {name!r}, which {file.name} lacks{hint}")

    def read(self, leave_out: Collection[str] = ()) -> dict[str, Any]:
        """The fields that could be read; `failures` has the others."""
        values = {}
        for name, field in self.file.fields.items():
            if name in leave_out:
                continue
            if self._custom.get(name) is ...:
                self.failures[name] = "custom_objects still has ... in place of its value"
            elif name in self._custom:
                values[name] = self._custom[name]
            else:
                try:
                    values[name] = self.unpickler.unpickle(field.graph())
                except KeyboardInterrupt:
                    raise
                except BaseException as error:  # a pickle can raise anything, SystemExit too
                    self.failures[name] = describe_error(error)
        return values

    def settle(self, essential: Collection[str] = ()) -> dict[str, None]:
        """Raise or warn as `on_error` says, and return the replacements for failed fields."""
        if self.failures and (self.on_error == "raise" or self.failures.keys() & set(essential)):
            raise self.error(self.failures)
        outcome = "is None" if self.on_error == "none" else "is left out"
        for name, why in self.failures.items():
            warn(f"{name} could not be loaded from {self.file.name} and {outcome}: {why}")
        return dict.fromkeys(self.failures if self.on_error == "none" else ())

    def error(self, failures: Mapping[str, str]) -> LoadError:
        lines = [f"cannot load {', '.join(failures)} of {self.file.name}"]
        for name, why in failures.items():
            lines.append(f"  {name}: {why}")
            if name in self.file.fields and self.file.fields[name].description:
                lines.append(f"    the file describes it as: {self.file.fields[name].description}")
        stated = ", ".join(f"{name} {version}" for name, version in self.file.versions.items())
        lines += [
            f"saved with:  {stated or 'versions that it does not state'}",
            f"loaded with: {_here()}",
        ]
        replaceable = [name for name in failures if name in self.file.fields]
        if replaceable:
            entries = ", ".join(f"{name!r}: ..." for name in replaceable)
            lines += [
                "Load it again with a value in place of each ...:",
                f"  custom_objects={{{entries}}}",
            ]
        return LoadError("\n".join(lines), failures)


def _here() -> str:
    versions = [f"python {platform.python_version()}"]
    for name in _PACKAGES:
        if name in sys.modules:
            version = getattr(importlib.import_module(name), "__version__", "?")
            versions.append(f"{name.replace('_', '-')} {version}")
    return ", ".join(versions)
