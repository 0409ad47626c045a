"""Let old shared libraries load on glibc 2.41 and later.

A library can ask for an executable stack. Earlier versions of glibc grant that when the library is
loaded. Later ones refuse, unless the process was started with a tunable that allows it.
"""

import functools
import json
import os
import struct
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from crossload.environments.installed import ReadyEnvironment
from crossload.environments.interpreters import probe
from crossload.portable.protocol import SEARCH_PATH
from crossload.storage import named_files_below

VARIABLE = "GLIBC_TUNABLES"
TUNABLE = "glibc.rtld.execstack"
#: Versions of glibc that do not know the tunable ignore it.
SETTING = f"{TUNABLE}=2"
_ELF_64, _PT_GNU_STACK, _PF_X = b"\x7fELF\x02\x01", 0x6474E551, 1


def stack_variables(
    environment: ReadyEnvironment, inherited: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """The variables to add for this environment's Python. A user's own setting is kept."""
    tunables = inherited.get(VARIABLE, "")
    if f"{TUNABLE}=" in tunables or not needs_executable_stack(environment):
        return {}
    return {VARIABLE: f"{tunables}:{SETTING}".lstrip(":")}


@functools.lru_cache(maxsize=64)
def needs_executable_stack(environment: ReadyEnvironment) -> bool:
    """Only such an environment gets the tunable: where it is forbidden, no process would start."""
    return sys.platform == "linux" and any(
        _asks_for_executable_stack(path)
        for folder in _search_path(environment)
        if folder.endswith("-packages") and os.path.isdir(folder)
        for name, path in named_files_below(Path(folder))
        if name.endswith(".so") or ".so." in name
    )


def _search_path(environment: ReadyEnvironment) -> Sequence[str]:
    if known := dict(environment.search_variables).get(SEARCH_PATH):
        return list(json.loads(known))
    python = probe(environment.executable)
    return python.search_path if python else ()


def _asks_for_executable_stack(path: str) -> bool:
    """pyelftools would take a quarter of a second over scipy's files, before each run."""
    try:
        with open(path, "rb") as file:
            head = file.read(64)
            if not head.startswith(_ELF_64):
                return False
            start, size, count = struct.unpack_from("<Q14xHH", head, 32)
            file.seek(start)
            table = file.read(size * count)
        segments = dict(struct.unpack_from("<II", table, n * size) for n in range(count))
    except (OSError, OverflowError, ValueError, struct.error):
        return False
    # On x86-64, a library that does not say gets an executable stack.
    return bool(segments and segments.get(_PT_GNU_STACK, _PF_X) & _PF_X)
