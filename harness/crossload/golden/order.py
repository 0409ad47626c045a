"""The order of golden folders: by version, as their names state it."""

import re

from packaging.version import VERSION_PATTERN, Version

_VERSION = re.compile(
    rf"(?=\d)(?P<whole>{VERSION_PATTERN})(?![a-z])|\d+", re.VERBOSE | re.IGNORECASE
)


def by_version(name: str) -> list[tuple[str, Version]]:
    """lib_1.9 comes before lib_1.10rc1, and that before lib_1.10."""
    key, position = [], 0
    for found in _VERSION.finditer(name):
        key.append((name[position : found.start()], Version(found[0])))
        position = found.end()
    return [*key, (name[position:], Version("0"))]
