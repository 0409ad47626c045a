"""The platforms for which release data says which wheels exist."""

from __future__ import annotations

import platform
from typing import NamedTuple


class Platform(NamedTuple):
    title: str
    #: A pattern of the platform tags of its wheels.
    tags: str
    #: The first day on which numpy, scipy, pandas and torch all had wheels for it.
    since: str = "0001-01-01"


LINUX, APPLE_SILICON = "linux-x86_64", "macos-arm64"
PLATFORMS = {
    LINUX: Platform("Linux on x86-64", r"manylinux.*_x86_64"),
    "linux-arm64": Platform("Linux on ARM", r"manylinux.*_aarch64", "2021-03-05"),
    APPLE_SILICON: Platform("Apple Silicon", r"macosx.*_(arm64|universal2)", "2022-01-22"),
    "macos-x86_64": Platform("an Intel Mac", r"macosx.*_(x86_64|intel|universal2?)"),
    "windows-x86_64": Platform("Windows on x86-64", r"win_amd64"),
}
_SPELLINGS = {"darwin": "macos", "amd64": "x86_64", "aarch64": "arm64"}


def this_platform() -> str:
    """A key of `PLATFORMS`, or a name of the same form."""
    words = (platform.system().lower(), platform.machine().lower())
    return "-".join(_SPELLINGS.get(word, word) for word in words)


def title_of(name: str) -> str:
    return PLATFORMS[name].title if name in PLATFORMS else name
