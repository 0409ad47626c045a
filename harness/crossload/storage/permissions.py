"""Keep a copy from being open to anyone who cannot open its original."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

_ACL = "system.posix_acl_access"


def limit_access(copy: Path, target: Path, originals: Iterable[Path]) -> None:
    """Take permissions from `copy`, a file or a folder that is about to become `target`."""
    if os.name != "posix":
        return
    allowed, groups = 0o777, set()
    for path in {guard for original in originals for guard in _guards(original, target)}:
        status = path.stat()
        mode = status.st_mode
        if stat.S_ISDIR(mode):  # whoever may enter it is not held back by it
            mode = sum(0o7 << shift for shift in (0, 3, 6) if mode >> shift & 1)
        else:
            mode |= (mode & 0o444) >> 2  # whoever may read it may enter the copy's folders
        if _has_acl(path):  # its group bits are then those of the users that the list names
            mode &= ~0o070 | (mode & 0o7) << 3
        if mode >> 3 & 0o7 != mode & 0o7:
            groups.add(status.st_gid)
        allowed &= mode
    for path in _with_contents(copy):
        if groups and _has_acl(path):  # inherited, and its users would get the group's rights
            os.removexattr(path, _ACL)
        if len(groups) == 1 and allowed & 0o070:
            with contextlib.suppress(OSError):
                os.chown(path, -1, *groups)
        status = path.stat()
        mode = status.st_mode & (allowed | ~0o777)
        if groups - {status.st_gid}:  # another group gets only what everyone had
            shared = allowed >> 3 & allowed & 0o7
            mode &= ~0o077 | shared << 3 | shared
        if stat.S_ISDIR(mode):
            mode |= 0o700
        if mode != status.st_mode:
            path.chmod(stat.S_IMODE(mode))


def keep_access(new: Path, old: Path) -> None:
    """Give a file the mode, the group and the access list of the one whose place it takes."""
    if os.name == "posix":
        with contextlib.suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
    shutil.copystat(old, new)
    if new.stat().st_gid != old.stat().st_gid:
        limit_access(new, old, [old])


def _guards(original: Path, target: Path) -> Iterator[Path]:
    """The original's files, and the folders on the way to them that do not also hold the copy."""
    common = set(target.parent.resolve().joinpath(target.name).parents)
    for path in map(Path.resolve, _with_contents(original)):
        if path.exists():
            yield path
            yield from set(path.parents) - common


def _with_contents(path: Path) -> list[Path]:
    return [path, *(path.rglob("*") if path.is_dir() else ())]


def _has_acl(path: Path) -> bool:
    with contextlib.suppress(AttributeError, OSError):
        return _ACL in os.listxattr(path)
    return False
