"""Date a library that has no plugin: find the releases whose classes are as the file has them."""

import contextlib
import functools
import warnings
import zipfile
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import msgspec
from packaging.version import Version

import crossload
from crossload.commands.user_files import catalog
from crossload.commands.user_files.release_source import ReleaseFacts, facts_of
from crossload.errors import CrossloadError
from crossload.portable.origin import Origin
from crossload.storage import digest
from crossload.storage.own_folders import cache_folder
from crossload.storage.writing import write_atomically

EVIDENCE = "the classes and attributes that it stores"
_MOST_RELEASES, _CONNECTIONS = 50, 8
_Stored = tuple[tuple[str, tuple[str, ...]], ...]


def with_public_third_parties(origin: Origin, reader: Mapping[str, str]) -> Origin:
    """An index that lacks the reader's release may have a stranger's package under that name."""

    def is_public(name: str) -> bool:
        try:
            return Version(Version(reader[name]).public) in catalog.files_on_index(name)
        except (KeyError, ValueError):
            return False
        except CrossloadError:  # then only what the store has can be used
            return True

    found = {package: name for package, name in origin.third_parties.items() if is_public(name)}
    return origin if found == origin.third_parties else replace(origin, third_parties=found)


def with_fitting_releases(origin: Origin, settled: Collection[str]) -> Origin:
    """`settled` are the distributions whose version the user gave."""
    packages, plugins = dict(origin.third_parties), catalog.distributions_in(origin)
    packages.update({p: n for p, n in catalog.dated_by_source().items() if p in origin.packages})
    # A plugin knows the objects of scipy that its own hold, and its stamp dates them.
    is_stamped = any(f.is_stated for name, f in origin.versions.items() if name in plugins)
    if not is_stamped and any(name.startswith("scipy.") for name in origin.stored):
        packages["scipy"] = "scipy"
    stated = (name for name in origin.versions if name in catalog.unlisted_distributions())
    indexed = sorted({*packages.values(), *stated} - {*settled})
    if not indexed:
        return origin
    origin = replace(origin, versions=dict(origin.versions), indexed=tuple(indexed))
    for package, name in packages.items():
        stored = (
            p
            for p in origin.stored.items()
            if f"{p[0].partition(':')[0]}.".startswith(f"{package}.")
        )
        if name in indexed and name not in origin.versions:
            with contextlib.suppress(CrossloadError):
                origin.infer(name, _fitting_range(name, tuple(stored)), EVIDENCE)
    return origin


@functools.cache
def _fitting_range(name: str, stored: _Stored) -> str:
    """The bounds lie just inside the nearest releases that fit less well."""
    from crossload.environments.index import client_for

    files = catalog.files_on_index(name)
    usable = [release.version for release in catalog.index_releases(name) if release.pythons]
    wheels = {v: link for v in usable for link in files[v] if link.is_wheel}
    last_patches = {version.release[:2]: version for version in wheels}.values()
    versions = sorted(dict.fromkeys([*reversed(last_patches), *reversed(wheels)]))
    if len(versions) > _MOST_RELEASES:
        versions = sorted(last_patches)[-_MOST_RELEASES:]
    if not stored or not versions:
        return ""
    with client_for(catalog.index_folder()) as client, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # old source has escapes that Python now warns of
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            found = pool.map(lambda version: _facts(client, wheels[version], stored), versions)
            facts = {version: one for version, one in zip(versions, found, strict=True) if one}
    misfits = {version: misfit(one, stored, facts.values()) for version, one in facts.items()}
    best = [version for version, own in misfits.items() if own == min(misfits.values())]
    if not best:
        return ""
    before = [version for version in facts if version < best[0]]
    after = [version for version in facts if version > best[-1]]
    allowed = [
        v for v in usable if v > max(before, default=Version("0")) and all(v < a for a in after)
    ]
    return f">={allowed[0]}" + (f",<={allowed[-1]}" if after else "")


def misfit(own: ReleaseFacts, stored: _Stored, every: Collection[ReleaseFacts]) -> tuple[int, int]:
    """Names that it lacks; then attributes that the file lacks, or that only others know."""
    count = own.moved
    for name, attributes in stored:
        if attributes and name in own.classes:
            telling = {n for one in every if name in one.classes for n in one.classes[name].telling}
            count += len(own.classes[name].required - {*attributes})
            count += len((telling & {*attributes}) - own.words)
    return own.absent, count


def _facts(client: Any, link: Any, stored: _Stored) -> ReleaseFacts | None:
    from crossload.environments.remote_wheels import open_wheel

    path = (
        cache_folder()
        / "releases"
        / digest(crossload.__version__, link.filename, link.hashes, stored)
    )
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode(path.read_bytes(), type=ReleaseFacts)
    try:
        with open_wheel(client, link) as wheel:
            facts = facts_of(wheel, dict(stored))
    except (zipfile.BadZipFile, OSError, ValueError, RecursionError):
        return None
    facts.words &= {name for _, attributes in stored for name in attributes}
    with contextlib.suppress(OSError):
        write_atomically(path, msgspec.json.encode(facts))
    return facts
