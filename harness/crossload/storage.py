"""Where crossload keeps things, and how it reads, writes and fingerprints files."""

import codecs
import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from crossload.errors import BadInput

STORE_VARIABLE = "CROSSLOAD_STORE"


def store_folder() -> Path:
    """The one place for environments and caches, shared by every project, tox and pytest."""
    if chosen := os.environ.get(STORE_VARIABLE):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("crossload", appauthor=False).resolve()


def display(path: Path) -> str:
    """A path as short as the current folder allows."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def read_text(path: Path) -> str:
    """The text of a file that people edit, whatever mark and line ends their editor gave it."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise BadInput(
            f"{display(path)}: cannot be read ({error.strerror}).", "Check the path."
        ) from None
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{display(path)}, line {line}: is not UTF-8 text.", "Save the file as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: bytes | str | Iterator[bytes]) -> None:
    content = content.encode() if isinstance(content, str) else content
    pieces = [content] if isinstance(content, bytes) else content
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(b"".join(pieces))
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # a failed write names no file, and a failed open the wrong one
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def copy_folder(source: Path | str, target: Path) -> None:
    """shutil.copytree would go on after a failure, and its error would not say of which kind."""
    for parent, _, names in os.walk(source, onerror=_raise, followlinks=True):
        folder = target / os.path.relpath(parent, source)
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(os.path.join(parent, name), folder / name)


def _raise(error: OSError) -> None:
    raise error


def digest(*parts: object) -> str:
    return text_digest(json.dumps(parts, sort_keys=True, default=str))


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]


def file_digest(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_below(folder: Path) -> Iterator[Path]:
    """Every file, in a fixed order, less Python's caches."""
    return (Path(path) for _, path in named_files_below(folder))


def named_files_below(folder: Path) -> Iterator[tuple[str, str]]:
    """Each with its name within the folder. As text, since pathlib would take most of the time."""
    start = len(os.path.join(folder, ""))
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for path in (os.path.join(parent, name) for name in sorted(names)):
            yield path[start:].replace(os.sep, "/"), path


def folder_digest(folder: Path) -> str:
    return digest([(name, file_digest(path)) for name, path in named_files_below(folder)])


def path_digest(path: Path) -> str:
    return folder_digest(path) if path.is_dir() else file_digest(path)
