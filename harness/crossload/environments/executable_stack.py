"""Let old shared libraries load on glibc 2.41 and later.

A library can ask for an executable stack. Earlier versions of glibc grant that when the library is
loaded. Later ones refuse, unless the process was started with a tunable that allows it.
"""

import functools
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from crossload.environments.installed import ReadyEnvironment
from crossload.environments.interpreters import probe
from crossload.storage import named_files_below

VARIABLE = "GLIBC_TUNABLES"
TUNABLE = "glibc.rtld.execstack"
#: Versions of glibc that do not know the tunable ignore it.
SETTING = f"{TUNABLE}=2"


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
    python = probe(environment.executable) if sys.platform == "linux" else None
    return python is not None and any(
        _asks_for_executable_stack(path)
        for folder in python.search_path
        if folder.endswith("-packages") and os.path.isdir(folder)
        for name, path in named_files_below(Path(folder))
        if name.endswith(".so") or ".so." in name
    )


def _asks_for_executable_stack(path: str) -> bool:
    from elftools.common.exceptions import ELFError
    from elftools.elf.constants import P_FLAGS
    from elftools.elf.elffile import ELFFile

    try:
        with open(path, "rb") as file:
            library = ELFFile(file)
            flags = [segment["p_flags"] for segment in library.iter_segments("PT_GNU_STACK")]
            # On x86-64, a library that does not say gets an executable stack.
            return bool(flags[0] & P_FLAGS.PF_X if flags else library.num_segments())
    except (OSError, ELFError):
        return False
