"""Whether a warning or an exception names a part of the model, or the version mismatch."""

import re
from collections.abc import Collection, Iterable, Mapping

from crossload.results import Raised

#: Words of Python's own messages. As a field's name they count only in quotes.
_COMMON_WORDS = re.compile(
    "args|argument|array|attribute|bytes|class|code|data|device|dict|dtype|error|field|file|float"
    "|format|function|global|index|input|item|keys|length|line|list|load|loaded|method|mode|model"
    "|module|name|none|object|only|output|parameters?|path|pickle|protocol|range|read|saved|shape"
    "|size|space|stack|state|step|string|tensor|time|tuple|type|values?|version|warning|weights?",
    re.IGNORECASE,
)
#: Where a name stands for something other than a part of the model.
_UNRELATED = re.compile(
    r"No module named \S+|<(?:module|class|function) [^>]*>|'[\w.]+' object|\S*[/\\]\S*[/\\]\S*"
)
_MISMATCH = re.compile(
    r"mismatch|incompatible|unsupported|not supported|no longer|newer|older|different|too (old|new)"
    r"|(saved|written|created|pickled|trained) (with|by|in|using|under)",
    re.IGNORECASE,
)
#: Python's own messages about a missing name. They mention a field only by accident.
_ACCIDENT = re.compile(
    r"""(?:has\ no\ attribute|[Cc]an't\ (?:get|set|delete)\ (?:local\ )?(?:attribute|object)
        |Can't\ resolve\ path|cannot\ use(?=\ '[\w.]+'\ as\ a\ (?:dict\ key|set\ element))
        |object\ attribute|[Dd]id\ you\ mean:?|cannot\ (?:import\ name|assign\ to\ field)
        |(?:local|free)\ variable|unexpected\ keyword\ argument|multiple\ values\ for\ [a-z ]+
        |passed\ as\ keyword\ arguments:|could\ not\ convert\ string\ to\ \w+:|with\ base\ \d+:
        |no\ item\ named|no\ field\ of\ name|\[(?:Errno|WinError)\ \d+\][^:\n]*:)\ \S+
    |(?<!\S)\S+\ (?:is\ not\ (?:in\ list|a\ file\ in\ the\ archive)|not\ in\ index
        |is\ an\ invalid\ keyword\ argument|of\ '[\w.<>]+'\ object\ has\ no\ (?:sett|delet|gett)er)
    |(?<![\w.<>])[\w.<>]+\(\)\ (?:missing\ (?:\d+\ )?required|takes|got|argument)\ .*
    |name\ '\w+'\ is\ not\ defined|(?:type\ object|module)\ '[\w.]+'""",
    re.VERBOSE,
)


def is_clear_refusal(
    raised: Raised, names: Collection[str], writer: Mapping[str, str], reader: Mapping[str, str]
) -> bool:
    """Whether the library's own message names a part of the model or the versions."""
    first, _, rest = raised.message.partition("\n")
    message = rest if _is_bare_name(raised.type, first, names) else raised.message
    message = _ACCIDENT.sub(" ", message)
    return names_part(message, names) or names_versions(message, writer, reader)


def _is_bare_name(kind: str, line: str, names: Collection[str]) -> bool:
    """As in `KeyError: 'factor'`, which does not say what is wrong with it."""
    text = line.strip().strip("'\"")
    if kind == "KeyError":  # a key may be a tuple or a short phrase
        return text in names or line.startswith("(") or len(text.split()) < 3
    return text in names or len(text.split()) < 2


def names_part(message: str, names: Iterable[str]) -> bool:
    message = _UNRELATED.sub(" ", message)
    lowered = message.lower()
    for name in names:
        for spelling in _spellings(name):
            if spelling.lower() in lowered and re.search(_pattern(spelling), message):
                return True
    return False


def names_versions(message: str, writer: Mapping[str, str], reader: Mapping[str, str]) -> bool:
    """`writer` and `reader` give the version of Python and of each package."""
    message = _UNRELATED.sub(" ", message)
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
