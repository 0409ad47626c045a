"""Write files whole or not at all, and never over one that was not meant."""

import contextlib
import errno
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from crossload.errors import BadInput, CrossloadError
from crossload.portable.formats.signatures import encoding_of
from crossload.storage import display, read_text
from crossload.storage.permissions import keep_access
from crossload.storage.temporary import temporary_folder


def write_atomically(
    path: Path, content: bytes | str | Iterator[bytes], *, replace: bool = True
) -> None:
    """Without `replace`, raise FileExistsError if anything is there."""
    content = content.encode() if isinstance(content, str) else content
    pieces = [content] if isinstance(content, bytes) else content
    if replace and path.exists() and not path.is_file():  # such as /dev/stdout, which must stay
        path.write_bytes(b"".join(pieces))
        return
    path = path.resolve() if replace else path
    with staged(path) as new:
        with new.open("wb") as file:
            file.writelines(pieces)
        if not replace:
            move_to_free_place(new, path)
            return
        if path.exists():
            keep_access(new, path)
            os.utime(new)
        new.replace(path)


def create_if_missing(path: Path, content: str) -> None:
    if not os.path.lexists(path):
        with contextlib.suppress(FileExistsError):
            write_atomically(path, content, replace=False)


def edit_text(path: Path, before: str | None, after: str) -> None:
    """Change a file that people edit, keeping its encoding and its line ends.

    `before` is what `read_text` gave, or None if there was no file.
    """
    if before != (read_text(path) if path.exists() else None):
        raise CrossloadError(
            f"{display(path)}: changed while this command ran, and is left as it is.",
            "Run the command again.",
        )
    raw = b"" if before is None else path.read_bytes()
    encoding = encoding_of(raw)
    line_end = "\r\n" if "\r\n" in raw.decode(encoding) else "\n"
    write_atomically(path, after.replace("\n", line_end).encode(encoding))


def write_generated(path: Path, text: str, signature: str) -> None:
    """For a file that crossload keeps up to date. Each version of it holds `signature`."""
    edit_text(path, read_generated(path, signature), text)


def read_generated(path: Path, signature: str) -> str | None:
    """None if there is no file. Raise if it holds something else, which must not be lost."""
    text = read_text(path) if path.exists() else None
    if text and text.strip() and signature not in text:
        raise BadInput(
            f"{display(path)}: crossload did not write this file, and needs its name.",
            "Move it, or delete it.",
        )
    return text


@contextlib.contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A private path on the disk of `target`, for the file or folder that will take its place."""
    try:
        with temporary_folder(target.parent) as folder:
            yield folder / target.name
    except OSError as error:
        error.filename = str(target)  # a failed write names no file, a failed open the wrong one
        raise


def move_to_free_place(source: Path, target: Path) -> None:
    """Raise FileExistsError if anything is there, even if it appears at this very moment."""
    try:
        # A folder can take the place of an empty folder, and of nothing else.
        (os.rename if source.is_dir() else os.link)(source, target)
    except OSError:
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target)) from None
        if source.is_dir():
            raise
        target.touch(exist_ok=False)  # the file system has no hard links
        source.replace(target)


def numbered(path: Path) -> Iterator[Path]:
    """`path`, then `path-2` and so on, for finding a place that is free."""
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))


def write_to_free_folder(folders: Iterable[Path], files: Mapping[str, str]) -> Path:
    """Use the first folder in which these files would replace nothing that differs from them."""

    def is_free(path: Path, text: str) -> bool:
        return path.read_bytes() == text.encode() if path.is_file() else not os.path.lexists(path)

    folder = next(
        folder
        for folder in folders
        if not folder.is_file() and all(is_free(folder / n, text) for n, text in files.items())
    )
    for name, text in files.items():
        create_if_missing(folder / name, text)
    return folder


def copy_path(source: Path, target: Path) -> None:
    (copy_folder if source.is_dir() else shutil.copyfile)(source, target)


def copy_folder(source: Path | str, target: Path) -> None:
    """shutil.copytree would go on after a failure, and its error would not say of which kind."""
    for parent, _, names in os.walk(source, onerror=_raise, followlinks=True):
        folder = target / os.path.relpath(parent, source)
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(os.path.join(parent, name), folder / name)


def _raise(error: OSError) -> None:
    raise error
