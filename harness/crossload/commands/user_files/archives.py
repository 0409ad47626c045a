"""Unpack a tar or a zip of models, and write the same archive with their copies in it."""

import contextlib
import copy
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

from crossload.portable.errors import Damaged, Unreadable
from crossload.portable.formats import limits, signatures
from crossload.portable.formats.zips import zip_members

_TAR_MODES = {signatures.GZIP: "w:gz", signatures.BZIP2: "w:bz2", signatures.XZ: "w:xz"}
_REPACK = "Pack it again with only files below its top."


def is_zip(path: Path) -> bool:
    return _format_of(path) is signatures.ZIP


def is_tar(path: Path) -> bool:
    with contextlib.suppress(EOFError, OSError, zlib.error, lzma.LZMAError):
        return path.is_file() and _format_of(path) is not None and tarfile.is_tarfile(path)
    return False


def _format_of(path: Path) -> signatures.Format | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return signatures.identify(signatures.head_of(file))


def unpack(archive: Path, folder: Path) -> None:
    """Write its regular files. Raise `Unreadable` for one that is damaged, unsafe or too large."""
    written: set[str] = set()
    try:
        for name, write in _zip_files(archive) if is_zip(archive) else _tar_files(archive):
            if name.casefold() in written:
                raise Unreadable(f"it has two members named {name}", _REPACK)
            written.add(name.casefold())
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write(folder / name)
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise Damaged(f"it is a truncated or damaged archive ({error})") from None
    except OSError as error:
        raise Unreadable(f"it cannot be unpacked ({error.strerror or error})", _REPACK) from None


def _safe(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or PureWindowsPath(name).drive or not path.parts:
        raise Unreadable(f"its member {name!r} lies outside the archive", _REPACK)
    return str(path)


def _zip_files(path: Path) -> Iterator[tuple[str, Callable[[Path], object]]]:
    with path.open("rb") as file, contextlib.ExitStack() as resources:
        for name, read in zip_members(file, resources, 0).items():
            yield _safe(name), lambda target, read=read: target.write_bytes(read())  # type: ignore[misc]


def _tar_files(path: Path) -> Iterator[tuple[str, Callable[[Path], object]]]:
    size = 0
    with tarfile.open(path) as archive:
        for count, entry in enumerate(archive, 1):
            size += entry.size
            limits.check_size(size, count)
            limits.check_ratio(size, path.stat().st_size)
            if entry.isfile():

                def write(target: Path, entry: tarfile.TarInfo = entry) -> None:
                    with archive.extractfile(entry) as source, target.open("wb") as file:  # type: ignore[union-attr]
                        shutil.copyfileobj(source, file)

                yield _safe(entry.name), write
            elif not entry.isdir():  # it may be another name of a model, or lead anywhere
                raise Unreadable(f"its member {entry.name!r} is a link or a device", _REPACK)


def repack(
    archive: Path, target: Path, new: Mapping[str, Path], is_dropped: Callable[[str], bool]
) -> None:
    """`new` has the files that replace members, or are added, by their paths in the archive."""
    (_repack_zip if is_zip(archive) else _repack_tar)(archive, target, dict(new), is_dropped)


def _repack_zip(
    path: Path, target: Path, new: dict[str, Path], is_dropped: Callable[[str], bool]
) -> None:
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as out:
        out.comment = old.comment
        for entry in old.infolist():
            name = "" if entry.is_dir() else _safe(entry.filename.lstrip("/"))
            if name in new:
                out.writestr(copy.copy(entry), new.pop(name).read_bytes())
            elif not (name and is_dropped(name)):
                out.writestr(copy.copy(entry), old.read(entry))
        for name, file in new.items():
            out.write(file, name)


def _repack_tar(
    path: Path, target: Path, new: dict[str, Path], is_dropped: Callable[[str], bool]
) -> None:
    mode = _TAR_MODES.get(_format_of(path) or signatures.ZIP, "w")
    with tarfile.open(path) as old, tarfile.open(target, mode) as out:  # type: ignore[call-overload]

        def add(entry: tarfile.TarInfo, file: Path) -> None:
            entry.size, entry.pax_headers = file.stat().st_size, {}
            with file.open("rb") as content:
                out.addfile(entry, content)

        for entry in old.getmembers():
            name = _safe(entry.name) if entry.isfile() else ""
            if name in new:
                add(copy.copy(entry), new.pop(name))
            elif not (name and is_dropped(name)):
                out.addfile(entry, old.extractfile(entry))
        for name, file in new.items():
            add(tarfile.TarInfo(name), file)
