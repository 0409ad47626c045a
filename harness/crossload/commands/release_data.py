"""Refresh plugins' releases.toml from the user's package index.

python -m crossload.commands.release_data [PLUGIN ...]
"""

import datetime
import re
import sys
from pathlib import Path

import click
import tomlkit
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from unearth import Link

from crossload.commands.user_files.models import library_named
from crossload.environments.index import published_files
from crossload.errors import CrossloadError
from crossload.portable import registry
from crossload.portable.library import Library
from crossload.portable.platforms import PLATFORMS
from crossload.storage import display
from crossload.storage.writing import write_atomically

_HEADER = "Written by `python -m crossload.commands.release_data`. Do not edit."
#: Workers need Python 3.7.
_OLDEST_MINOR = 7


def refresh(library: Library) -> Path:
    """Write the library's releases.toml, or leave it as it is if any distribution fails."""
    document = tomlkit.document().add(tomlkit.comment(_HEADER))
    for distribution in dict.fromkeys(library.distributions.values()):
        releases = tomlkit.table()
        for version, files in sorted(published_files(distribution, Path.cwd()).items()):
            if times := [file.upload_time for file in files if file.upload_time]:
                date = min(times).date()
                releases[str(version)] = facts = tomlkit.inline_table()
                facts.update(date=date, pythons=_pythons(files, date, ".*"))
                for name, platform in PLATFORMS.items():
                    if (own := _pythons(files, date, platform.tags)) != facts["pythons"]:
                        facts[name] = own
            else:
                click.echo(f"left out {distribution} {version}: it has no upload time", err=True)
        if not releases:
            raise CrossloadError(
                f"The index has no release of {distribution} with an upload time.",
                "Check the name in `distributions`, or use an index that gives upload times.",
            )
        document[distribution] = releases
    path = library.folder / "releases.toml"
    write_atomically(path, tomlkit.dumps(document))
    return path


def _pythons(files: list[Link], date: datetime.date, platforms: str) -> list[str]:
    """`platforms` is a pattern of the tags that count."""
    minors = {minor for file in files for minor in _minors(file, date, platforms)}
    return [f"3.{minor}" for minor in sorted(minors)]


def _minors(file: Link, date: datetime.date, platforms: str) -> set[int]:
    """The minor versions of Python 3 that a file is a wheel for."""
    try:
        tags = parse_wheel_filename(file.filename)[3]
        allowed = SpecifierSet(file.requires_python or "")
    except (InvalidWheelFilename, InvalidSpecifier):
        return set()
    suited = (tag for tag in tags if re.fullmatch(f"any|{platforms}", tag.platform))
    minors = {minor for tag in suited for minor in _minors_of_tag(tag, date)}
    return {minor for minor in minors if minor >= _OLDEST_MINOR and f"3.{minor}.99" in allowed}


def _minors_of_tag(tag: Tag, date: datetime.date) -> range:
    """A wheel that installs on any later Python counts only for those that were out by then."""
    if not tag.interpreter.startswith(("cp3", "py3")) or not tag.interpreter[2:].isdecimal():
        return range(0)
    first = int(tag.interpreter[3:] or 0)
    if tag.interpreter.startswith("cp") and tag.abi != "abi3":
        return range(first, first + 1)
    newest = date.year - 2011 if date.month > 10 else date.year - 2012  # one comes each October
    return range(first, max(newest, first, _OLDEST_MINOR) + 1)


@click.command()
@click.argument("names", metavar="[PLUGIN]...", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    """Write releases.toml beside each plugin's module. The default is the built-in plugins."""
    built_in = [lib for lib in registry.libraries() if lib.__module__.startswith("crossload.")]
    try:
        for library in [library_named(name) for name in names] or built_in:
            click.echo(f"wrote {display(refresh(library))}")
    except (CrossloadError, OSError) as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(getattr(error, "exit_status", CrossloadError.exit_status))


if __name__ == "__main__":
    main()
