"""What a case may read without importing it. A job cannot report what compiled code opens."""

import fnmatch
import functools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from crossload.storage import file_digest

#: Left by editors and tools. They change while a case is edited, and from machine to machine.
_LITTER = re.compile(
    r"__pycache__|\.(git|tox|crossload|DS_Store|ipynb_checkpoints|(mypy|ruff|pytest)_cache)"
    r"|\..*\.sw[a-p]|\.#.*|#.*#|.*~"
)
_PYTHON_FILE_NAME = re.compile(r"""(?<![\w*?.-])([\w*?.-]*)\.py['"]""")
_READS_ITSELF = re.compile(r"open\(\s*__file__\s*[,)]|\(__file__\)\.(read_|open)")
#: A job runs in an empty folder, so code needs one of these to get at anything else.
_WAYS_OUT = re.compile(
    r"""['"](/[\w.~-]|~|[A-Za-z]:[\\/]|\\\\|\w+://)|Path\(['"]/|['"/\\]\.\.['"/\\]"""
    r"|\b(__(file|path|spec)__|pardir|environb?|getenv|expand(user|vars)|home\(|getfile|resources"
    r"|sys\.(path|prefix|executable)|subprocess|os\.(system|popen)|socket|urllib|platformdirs)"
    r"(?![a-z_])"
)
#: These uses of `__file__` stay in the folder of the case, or of a package that it imports.
_BESIDE_ITSELF = re.compile(
    r"Path\([\w.]*__file__\)(\.resolve\(\))?\.(with_name|parent\b|read_|open)"
    r"|dirname\(__file__\)|open\(__file__\s*[,)]"
)


@functools.cache
def reaches_outside(source: str) -> bool:
    """Whether it can name a file outside the cases folder, or a server."""
    rest, uses = _BESIDE_ITSELF.subn("", source)
    return bool(_WAYS_OUT.search(rest) or (uses and re.search(r"\.parent|dirname", rest)))


def read_as_text(source: str, case_files: Collection[Path]) -> list[tuple[str, str]]:
    """The files with cases that this source spells a name or a glob pattern for."""
    stems = {f"*{stem}" for stem in _PYTHON_FILE_NAME.findall(source)}
    if _READS_ITSELF.search(source):
        stems.add("*")
    named = {path for stem in stems for path in case_files if fnmatch.fnmatchcase(path.stem, stem)}
    return [(path.name, file_digest(path)) for path in sorted(named)]


def data_files(folder: Path, above: tuple[str, ...] = ()) -> Iterator[Path]:
    """Through links too, but not round a loop."""
    if (real := os.path.realpath(folder)) in above:
        return
    for path in sorted(folder.iterdir()):
        if _LITTER.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from data_files(path, (*above, real))
        elif path.is_file():
            yield path
