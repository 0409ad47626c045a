"""Find the releases of a `from-index` factor, each with its date and a Python that installs it."""

import contextlib
import datetime
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from crossload.errors import BadInput, NewerFormat, NoWheel
from crossload.matrix import release_lists
from crossload.matrix.definition import Matrix, parse_matrix, read_matrix
from crossload.matrix.environment import Environment
from crossload.matrix.release_lists import Release, ReleaseLists, ReleaseQuery
from crossload.progress import Progress
from crossload.storage import display, read_text

if TYPE_CHECKING:
    from unearth import Link

_OLDEST_MINOR = 7
#: The wheels of one release are uploaded over some days, and those for a new Python much later.
_UPLOAD_PERIOD = datetime.timedelta(days=7)


def open_matrix(path: Path, progress: Progress) -> Matrix:
    """Read a matrix. The index is asked only for a list of releases that is not locked."""
    return _read(path, progress, take_in_new=False)


def take_in_releases(path: Path, progress: Progress) -> Matrix:
    """Ask the index for every list, and remove the locks of the releases that leave one."""
    from crossload.environments.locks import remove_lock

    earlier: set[Path] = set()
    with contextlib.suppress(BadInput):  # its releases may not be locked yet
        before = read_matrix(path)
        earlier = set(map(before.lock_path, before.environments))
    matrix = _read(path, progress, take_in_new=True)
    for stale in sorted(earlier.difference(map(matrix.lock_path, matrix.environments))):
        if remove_lock(stale):
            progress.note(f"{display(stale)}: removed, as its release is no longer listed")
    return matrix


def _read(path: Path, progress: Progress, *, take_in_new: bool) -> Matrix:
    lock = release_lists.lock_path(path)
    try:
        locked = release_lists.read_lists(lock)
    except BadInput as error:
        if not take_in_new or isinstance(error, NewerFormat):
            raise
        locked = {}
    lists: ReleaseLists = {}

    def look_up(query: ReleaseQuery) -> list[Release]:
        if str(query) not in lists:
            known = locked.get(str(query), [])
            if take_in_new or not known:
                known = find_releases(query, path.parent, progress, known=known)
            lists[str(query)] = known
        return lists[str(query)]

    matrix = parse_matrix(path, read_text(path), look_up)
    if lists != locked and (take_in_new or lists.keys() - locked.keys()):
        release_lists.write_lists(lock, lists)
        for query, releases in lists.items():
            if new := [r.version for r in releases if r not in locked.get(query, ())]:
                progress.note(f"{display(lock)}: took in {', '.join(new)} ({query})")
    return matrix


def find_releases(
    query: ReleaseQuery,
    folder: Path,
    progress: Progress,
    *,
    known: Iterable[Release] = (),
    prefer: str = "",
) -> list[Release]:
    """Oldest first. A `known` release keeps its Python and date; `prefer` is tried first."""
    from crossload.environments.index import published_files

    name = Requirement(query.requirement).name
    kept = {release.version: release for release in known if release.python and release.date}
    with progress.step(f"listing the releases of {name}"):
        files = published_files(name, folder, query.index_variable)
        releases = [
            kept.get(str(version))
            or _describe(query, name, str(version), files[version], folder, prefer)
            for version in query.choose(list(files))
        ]
    if not releases:
        there = f"It has {min(files)} to {max(files)}." if files else "It has no such package."
        raise BadInput(
            f"The index has no final release of {query.requirement!r}. {there}",
            "Correct `from-index` in the matrix.",
        )
    return releases


def _describe(
    query: ReleaseQuery, name: str, version: str, files: list["Link"], folder: Path, prefer: str
) -> Release:
    from crossload.environments import locks

    days = {
        file: file.upload_time.astimezone(datetime.UTC).date() for file in files if file.upload_time
    }
    on_time = [file for file, day in days.items() if day <= min(days.values()) + _UPLOAD_PERIOD]
    date = max((days[file] for file in on_time), default=None)
    pythons = _pythons(on_time or files, date or datetime.date.today())
    for python in sorted(pythons, key=lambda python: python != prefer):
        trial = Environment(
            f"{name} {version}",
            python=python,
            requirements=(f"{name}=={version}",),
            as_of=date,
            index_variable=query.index_variable,
        )
        matrix = Matrix(folder / "matrix.toml", ())
        try:
            locks.resolve(matrix, trial, None, Progress(), wheels_only=True)
        except (BadInput, NoWheel):  # its dependencies had no wheels for that Python yet
            continue
        return Release(version, python, date)
    # With the matrix's other packages it may still resolve; if not, its own lock will say why.
    return Release(version, pythons[-1] if pythons else None, date)


def _pythons(files: list["Link"], date: datetime.date) -> list[str]:
    """Those with a wheel, or without any wheels those that it allows; the likeliest first."""
    # A Python comes out each October, and libraries have caught up with it by April.
    settled = max(date.year - 2012 - (date.month < 4), _OLDEST_MINOR)
    wheels = [file for file in files if file.is_wheel]
    minors = {
        minor
        for file in wheels or files
        for minor in _minors_of(file, settled)
        if minor >= _OLDEST_MINOR
    }
    # 3.7 comes last, because uv cannot download it.
    order = sorted(minors, key=lambda m: (m == _OLDEST_MINOR, m > settled, abs(m - settled)))
    return [f"3.{minor}" for minor in order]


def _minors_of(file: "Link", settled: int) -> set[int]:
    try:
        allowed = SpecifierSet(file.requires_python or "")
        tags = parse_wheel_filename(file.filename)[3] if file.is_wheel else frozenset()
    except (InvalidWheelFilename, InvalidSpecifier):
        return set()
    minors = set() if tags else set(range(settled + 2))
    for tag in tags:
        kind, digits = tag.interpreter[:3], tag.interpreter[3:]
        if kind in ("cp3", "py3") and (digits or "0").isdecimal() and not tag.abi.endswith("t"):
            first = int(digits or 0)
            is_exact = kind == "cp3" and tag.abi != "abi3"
            minors.update(range(first, first + 1 if is_exact else max(first + 1, settled + 2)))
    return {minor for minor in minors if f"3.{minor}.99" in allowed}
