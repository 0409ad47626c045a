"""Decide whether a file in a folder may be a model. A file of unknown type may."""

import bz2
import gzip
import lzma
import mmap
import re
import tomllib
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from crossload.portable.formats import signatures

MODEL_SUFFIXES = (
    *(".zip", ".pkl", ".pickle", ".pt", ".pth", ".ckpt"),
    *(".joblib", ".sav", ".dill", ".model"),
)
_OTHER_FORMATS = tomllib.loads(Path(__file__).with_name("other_formats.toml").read_text("utf-8"))
_FOREIGN_SUFFIXES: dict[str, str] = _OTHER_FORMATS["suffixes"]
_TEXT_MODELS: dict[str, bytes] = {w: p.encode() for w, p in _OTHER_FORMATS["text"].items()}
#: Logs, tables, images, media, documents and code that are not text.
_OTHER_BINARY = re.compile(
    r"\.(png|jpe?g|gif|bmp|tiff?|webp|ico|svgz|mp[34]|avi|mov|mkv|webm|wav|flac|ogg|pdf|ttf|otf"
    r"|woff2?|xlsx?|docx?|pptx?|od[stp]|parquet|feather|arrow|orc|sqlite3?|db|log|wandb|pyc|so"
    r"|dll|dylib|pyd|whl|swp)$|tfevents|^\.(ds_store|coverage)$"
)
_OTHER_TEXT = re.compile(r"\.(csv|tsv|txt|md|rst|jsonl|ya?ml|toml|svg|html|py|ipynb|out)$")
#: The start of a pickle of protocol 0 or 1, told apart from text by its first memo entry.
_OLD_PICKLE = re.compile(
    rb"\(*(c[\w.]+\r?\n[\w.]+\r?\n|[dl}\]])(p[01]\r?\n|q[\x00\x01])"
    rb"|\(*ccopy_?reg\r?\n|\(i[\w.]+\r?\n\w+\r?\n"
)
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x1a]")
_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_OPENERS: dict[signatures.Format | None, Callable[..., Any]] = {
    signatures.GZIP: gzip.open,
    signatures.BZIP2: bz2.open,
    signatures.XZ: lzma.open,
}
_SETTINGS_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".txt", ".b64")
_ENCODED_MODEL = re.compile(rb"(?<![\w+/\n-])" + signatures.BASE64_MODEL.pattern)
_HEAD_SIZE = 1 << 16


def foreign_model(path: Path) -> str:
    """What the file is, if it is a model in a format that crossload does not read."""
    head = _head(path)
    if signatures.identify(head) in (
        signatures.PICKLE,
        signatures.OLD_CHECKPOINT,
        signatures.LFS_POINTER,
    ):
        return ""
    found = _FOREIGN_SUFFIXES.get(path.suffix.lower()) or _text_model(path.name.lower(), head)
    return found or ("text with a model in base64" if _holds_encoded_model(path) else "")


def may_be_model(path: Path) -> bool:
    name, head = path.name.lower(), _head(path)
    if head.startswith(_APPLE_DOUBLE):
        return False
    if name.endswith((*MODEL_SUFFIXES, *_FOREIGN_SUFFIXES)):
        return True
    found = signatures.identify(head)
    if found is signatures.ZIP and name.endswith(".npz"):
        return not set(_members(path) or [""]) <= {*_OTHER_FORMATS["log-arrays"]}
    if found is signatures.ZIP:
        is_saved_model = any(PurePosixPath(m).name in ("data", "data.pkl") for m in _members(path))
        return is_saved_model or not _OTHER_BINARY.search(name)
    if found in _OPENERS:  # such as progress.csv.gz
        try:
            with _OPENERS[found](path) as file:
                name, head = path.stem.lower(), file.read(_HEAD_SIZE)
        except (OSError, EOFError, zlib.error, lzma.LZMAError):
            return True
        if name.endswith((*MODEL_SUFFIXES, *_FOREIGN_SUFFIXES)):
            return True
    return _content_may_be_model(name, head) or _holds_encoded_model(path)


def _holds_encoded_model(path: Path) -> bool:
    """Whether a string in a file of settings is a pickle in base64."""
    if path.suffix.lower() not in _SETTINGS_SUFFIXES or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(_ENCODED_MODEL.search(content))


def is_archive_of_other_files(path: Path) -> bool:
    """Whether it is an intact zip of logs, tables and images alone."""
    names = _members(path)
    try:
        with zipfile.ZipFile(path) as archive:
            for name in names:
                with archive.open(name) as member:
                    head = member.read(_HEAD_SIZE)
                base = PurePosixPath(name).name.lower()
                if not has_other_suffix(base) or _content_may_be_model(base, head):
                    return False
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError):
        return False
    return bool(names)


def is_placeholder(path: Path) -> bool:
    """Whether a failed download left something else in the model's place."""
    is_model_name = path.is_file() and path.suffix.lower() in MODEL_SUFFIXES
    return is_model_name and signatures.identify(_head(path)) in (
        signatures.LFS_POINTER,
        signatures.HTML,
    )


def _content_may_be_model(name: str, head: bytes) -> bool:
    found = signatures.identify(head)
    if found is signatures.LFS_POINTER:
        return not has_other_suffix(name)
    if found and found.name == "npy":
        return b"|O" in head.partition(b"\n")[0]  # an array of objects is a pickle
    if _OLD_PICKLE.match(head) or _text_model(name, head):
        return True
    if signatures.encoding_of(head) == "utf-16" or not _CONTROL.search(head):
        return found in (signatures.PICKLE, signatures.OLD_CHECKPOINT)
    return found not in (None, signatures.POSSIBLE_PICKLE) or not _OTHER_BINARY.search(name)


def has_other_suffix(name: str) -> bool:
    return bool(_OTHER_BINARY.search(name) or _OTHER_TEXT.search(name))


def _text_model(name: str, head: bytes) -> str:
    if name.endswith((".py", ".ipynb", ".md", ".rst", ".log")) or _CONTROL.search(head):
        return ""  # code and logs may quote a model, and a pickle may hold one
    if _OLD_PICKLE.match(head):
        return ""
    return next((what for what, pattern in _TEXT_MODELS.items() if re.search(pattern, head)), "")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_SIZE)


def _members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name for name in archive.namelist() if not name.endswith("/")]
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return []
