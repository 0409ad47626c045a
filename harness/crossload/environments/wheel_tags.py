"""Which Pythons a release has wheels for."""

import datetime
import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from unearth import Link

#: Workers need Python 3.7.
_OLDEST_MINOR = 7


def pythons_with_wheels(files: list[Link], date: datetime.date, platforms: str) -> list[str]:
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
