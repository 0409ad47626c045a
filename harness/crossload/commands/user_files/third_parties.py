"""Find the distributions behind the modules that no plugin knows. Only the reader can name one."""

import functools
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from crossload.commands.user_files import catalog
from crossload.commands.user_files.changed_code import imports_of
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.interpreters import probe
from crossload.portable.origin import Origin


class Suppliers:
    def __init__(self, reader: ReadyEnvironment) -> None:
        self._reader = reader
        self.distribution_of = functools.cache(self._distribution_of)

    def add_to(self, origin: Origin, folders: tuple[Path, ...], imported: Iterable[str]) -> None:
        """`folders` have the writer's code of the user's, and `imported` is what a script needs."""
        known, needed = catalog.known_distributions(), {*origin.modules, *imported}
        for module in sorted(needed | imports_of(tuple(sorted(needed)), folders)):
            package = module.partition(".")[0]
            is_own = any((f / package).is_dir() or (f / f"{package}.py").exists() for f in folders)
            if is_own or package in sys.stdlib_module_names or package in ("__main__", "crossload"):
                continue
            if package in known:
                is_new = package not in origin.packages and known[package] in self._reader.packages
                origin.companions.update([known[package]] if is_new else [])
            elif package not in origin.third_parties and (found := self.distribution_of(module)):
                origin.third_parties[package] = found
                origin.state(found, origin.stamps.get(package))

    def _distribution_of(self, module: str) -> str:
        """Return "" for one from a folder or a URL, whose name on an index may be a stranger's."""
        parts = module.split(".")
        for length in range(len(parts), 0, -1):  # several may share a top-level package
            for one in self._by_module.get(".".join(parts[:length]), ()):
                return "" if one.read_text("direct_url.json") else canonicalize_name(one.name)
        return ""

    @functools.cached_property
    def _by_module(self) -> dict[str, list[Distribution]]:
        python = probe(self._reader.executable)
        found: dict[str, list[Distribution]] = {}
        for one in distributions(path=list(python.search_path if python else ())):
            record = one.read_text("RECORD") or one.read_text("top_level.txt") or ""
            paths = (line.partition(",")[0].split("/")[:2] for line in record.splitlines())
            names = {tuple(part.partition(".")[0] for part in path) for path in paths}
            for name in {*map(".".join, names), *(name[0] for name in names)}:
                found.setdefault(name, []).append(one)
        return {
            name: sorted((one for one in listed if one.name), key=lambda one: len(one.name))
            if len(listed) > 1
            else listed
            for name, listed in found.items()
        }
