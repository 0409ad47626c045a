"""Whether a warning or an exception names a part of the model, or the version mismatch."""

import re
from collections.abc import Iterable, Mapping

#: Words of Python's own messages. As a field's name they count only in quotes.
_COMMON_WORDS = re.compile(
    "args|argument|array|attribute|bytes|class|code|data|device|dict|dtype|error|field|file|float"
    "|format|function|global|index|input|item|keys|length|line|list|load|loaded|method|mode|model"
    "|module|name|none|object|only|output|parameters?|path|pickle|protocol|range|read|saved|shape"
    "|size|space|stack|state|step|string|tensor|time|tuple|type|values?|version|warning|weights?",
    re.IGNORECASE,
)
#: Where a name stands for something else than a part of the model.
_BESIDE_THE_POINT = re.compile(
    r"No module named \S+|<(?:module|class|function) [^>]*>|'[\w.]+' object|\S*[/\\]\S*[/\\]\S*"
)
_MISMATCH = re.compile(
    r"mismatch|incompatible|unsupported|not supported|no longer|newer|older|different|too (old|new)"
    r"|(saved|written|created|pickled|trained) (with|by|in|using|under)",
    re.IGNORECASE,
)


def names_part(message: str, names: Iterable[str]) -> bool:
    message = _BESIDE_THE_POINT.sub(" ", message)
    lowered = message.lower()
    for name in names:
        for spelling in _spellings(name):
            if spelling.lower() in lowered and re.search(_pattern(spelling), message):
                return True
    return False


def names_versions(message: str, writer: Mapping[str, str], reader: Mapping[str, str]) -> bool:
    """`writer` and `reader` give the version of Python and of each package."""
    message = _BESIDE_THE_POINT.sub(" ", message)
    for package, version in writer.items():
        if reader.get(package) != version:
            minor = ".".join(version.split(".")[:2])
            spelt = re.escape(package).replace(r"\-", "[-_ ]")
            whole = re.escape(version) if version.count(".") > 1 else "(?!)"
            named = rf"(?:{spelt}|version)[ =:v]{{1,3}}{re.escape(minor)}"
            if re.search(rf"(?<![\w.])(v?{whole}|{named})(?!\d)", message, re.IGNORECASE):
                return True
    return any(
        re.search(r"\bversions?\b", sentence, re.IGNORECASE) and _MISMATCH.search(sentence)
        for sentence in re.split(r"\.\s|\n", message)
    )


def _spellings(name: str) -> list[str]:
    spellings = [name]
    if "." in name.partition(".")[2]:  # a state dict knows policy.mlp.0.weight as mlp.0.weight
        spellings.append(name.partition(".")[2])
    elif re.fullmatch(r"[a-z]+(_[a-z]+)+", name):  # "Observation spaces do not match"
        spellings.append(name.replace("_", " "))
    return spellings


def _pattern(spelling: str) -> str:
    escaped = re.escape(spelling)
    if " " in spelling:
        return rf"(?i)\b{escaped}s?\b"
    if len(spelling) < 4 or _COMMON_WORDS.fullmatch(spelling):
        return rf"""['"`]{escaped}['"`]"""
    # `policy_kwargs.net_arch` names policy_kwargs, but `gym.spaces` names no field called gym.
    ending = r"(?![\w-])" if "_" in spelling and "." not in spelling else r"(?![\w-]|\.\w)"
    return rf"(?<![\w-]){escaped}{ending}"
