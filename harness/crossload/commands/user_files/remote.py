"""Files behind fsspec URLs, such as s3://. A private folder stands for them during a command."""

import contextlib
import glob
import os
import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from crossload.commands.records.file import SUFFIX
from crossload.commands.user_files.output import FileState, state_of
from crossload.commands.user_files.pins import PIN_FILES
from crossload.commands.user_files.settings import URL
from crossload.errors import BadInput, CrossloadError
from crossload.progress import Progress
from crossload.redaction import without_url_secrets
from crossload.storage import MIRRORS, display


class Mirror:
    def __init__(self, scratch: Callable[[], Path], progress: Progress) -> None:
        self._scratch, self._progress = scratch, progress
        self._systems: dict[Path, Any] = {}
        #: The files that exist behind their URLs. Those of an output folder are left empty here.
        self._seen: dict[Path, FileState | None] = {}
        self._fetched: set[Path] = set()

    def close(self) -> None:
        for folder in self._systems:
            del MIRRORS[folder]

    def place(self, text: str) -> str:
        """The path that stands for a URL; any other text as it is."""
        return str(self._open(text)[1]) if URL.match(text) else text

    def fetch(self, text: str, *, alone: bool = False) -> str:
        """Download a file, a folder or a glob, with the records, side files and pins beside it."""
        if not URL.match(text):
            return text
        system, place, key = self._open(text)
        with _explained(text), self._progress.step(f"downloading {display(place)}"):
            matches = [key] if not glob.has_magic(key) or system.exists(key) else []
            matches = matches or [*system.glob(key), *system.glob(key + SUFFIX)]
            keys = {inner for one in matches for inner in system.find(one)}
            for folder in (
                () if alone else {posixpath.dirname(one) for one in matches if "/" in one}
            ):
                starts = tuple(f"{one}." for one in matches if posixpath.dirname(one) == folder)
                # Credentials may reach a folder, and not the one above it.
                with contextlib.suppress(PermissionError, FileNotFoundError):
                    listed = system.ls(folder, detail=True) if keys else ()
                    names = (one["name"] for one in listed if one["type"] == "file")
                    keys.update(
                        name
                        for name in names
                        if name.startswith(starts) or posixpath.basename(name) in PIN_FILES
                    )
            new = {k: p for k, p in self._places(text, keys).items() if p not in self._fetched}
            for path in new.values():
                path.parent.mkdir(parents=True, exist_ok=True)
            for one, path in new.items():
                system.get_file(one, str(path))
            self._fetched.update(new.values())
            self._seen.update({path: state_of(path) for path in new.values()})
        return str(place)

    def reserve(self, text: str) -> Path:
        """For an output folder: put an empty file in the place of each that is there already."""
        if not URL.match(text):
            return Path(text).resolve()
        system, place, key = self._open(text)
        with _explained(text):
            for path in self._places(text, set(system.find(key))).values():
                path.parent.mkdir(parents=True, exist_ok=True)
                if path not in self._fetched:
                    path.touch()
                self._seen[path] = state_of(path)
        return place

    def upload(self, path: Path) -> None:
        """Send what this run wrote here, if that stands for a URL. Only what it saw is replaced."""
        for folder, system in self._systems.items():
            files = [path, *sorted(path.rglob("*"))] if path.is_relative_to(folder) else []
            for file in (f for f in files if f.is_file() and state_of(f) != self._seen.get(f)):
                with _explained(display(file)):
                    mode = "overwrite" if file in self._seen else "create"
                    system.put_file(str(file), display(file), mode=mode)
                self._seen[file] = state_of(file)

    def _open(self, url: str) -> tuple[Any, Path, str]:
        with _explained(url):
            import fsspec

            system, key = fsspec.core.url_to_fs(url, use_listings_cache=False)
        scheme = url.partition("://")[0]
        folder = self._scratch() / scheme
        # Such a file system keeps the host out of its paths.
        start = url[: url.rfind(key.lstrip("/"))] if key.strip("/") in url else f"{scheme}://"
        if MIRRORS.setdefault(folder, start) != start:
            raise BadInput(
                f"{without_url_secrets(url)}: is on a second host.", "Give one at a time."
            )
        self._systems[folder] = system
        return system, self._local(folder, key), key

    def _places(self, url: str, keys: set[str]) -> dict[str, Path]:
        folder = self._scratch() / url.partition("://")[0]
        # A key that ends in a slash only marks a folder.
        return {key: self._local(folder, key) for key in sorted(keys) if not key.endswith("/")}

    def _local(self, folder: Path, key: str) -> Path:
        if {"..", "."} & set(key.replace(os.sep, "/").split("/")):
            raise BadInput(f"{MIRRORS[folder]}{key}: has . or .. as a folder.", "Rename it.")
        return folder / key.lstrip("/")


@contextlib.contextmanager
def _explained(url: str) -> Iterator[None]:
    shown = without_url_secrets(url)
    try:
        yield
    except ImportError as error:
        advice = "Install crossload's extra `s3`, or `remote` and that file system's package."
        raise BadInput(f"{shown}: needs a package that is missing ({error}).", advice) from None
    except FileExistsError:
        problem = f"{shown}: was written while this ran, and is left as it is."
        raise CrossloadError(problem, "Run the command again.") from None
    except FileNotFoundError:
        raise BadInput(f"{shown}: there is no such file or folder.", "Check the URL.") from None
    except CrossloadError:
        raise
    except Exception as error:  # each file system has errors of its own
        problem = f"{shown}: cannot be reached ({type(error).__name__}: {error})."
        raise CrossloadError(problem, "Check the URL, the network and your credentials.") from None
