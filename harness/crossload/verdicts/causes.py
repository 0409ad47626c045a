"""A cell's cause: a signature of its evidence, equal for cells that fail in the same way."""

import re

from crossload.results import Difference, Raised
from crossload.verdicts.classify import COLOUR_CODE, READING, Evidence, Judgement

FOREIGN_BYTECODE = "foreign bytecode"

NOT_AS_FRESH = "not as a fresh fit"
_LENGTH = 110
#: What changes from one machine or run to the next.
_INCIDENTAL = (
    (COLOUR_CODE, ""),
    # A C++ library's log prefix: the time of day, and a place in its source.
    (re.compile(r"\[\d\d:\d\d:\d\d\] (WARNING: )?(\S+:\d+: )?"), ""),
    (re.compile(r" from '[^']*'>"), ">"),
    (re.compile(r"(?<![\w.])(?:[A-Za-z]:\\|/)[^'\"():]*[/\\][^\s'\"():]*"), "PATH"),
    (re.compile(r"\b0x[0-9a-fA-F]{6,}"), "ADDRESS"),
)


def cause_of(judgement: Judgement, evidence: Evidence, *, foreign_bytecode: bool) -> str:
    """`foreign_bytecode`: the file holds code objects of another Python than the reader's."""
    if judgement.verdict == "exact" or (judgement.gap and not judgement.differences):
        return ""
    if judgement.verdict == "refused" and not evidence.exceptions:  # a copy that warns
        return judgement.summary.partition("; ")[0]
    unexcused = [difference for difference in judgement.differences if not difference.excused]
    exceptions = evidence.exceptions[:1]
    parts = []
    # Such code behaves differently on each run, so everything it can explain counts as one cause.
    if foreign_bytecode and (
        judgement.ending
        or any(difference.in_results and difference.kind == "field" for difference in unexcused)
        or any(raised.type == "SystemError" for raised in exceptions)
        # Its frames are missing from a traceback, so it is blamed only where nothing else differs.
        or (any(raised.stage not in READING for raised in exceptions) and not unexcused)
    ):
        parts, exceptions = [FOREIGN_BYTECODE], []
        unexcused = [
            d for d in unexcused if d.kind not in ("output", "training") and not d.in_results
        ]
    elif judgement.ending:
        parts = [judgement.ending]
    parts += [*_differences(unexcused, "differ"), *map(_exception, exceptions)]
    # Last, so that a failure has the same cause in a reader that no fresh fit is made in.
    stale = sorted(d.name for d in judgement.differences if d.kind == "attribute")
    rest = f"{NOT_AS_FRESH}: {', '.join(stale)}" if stale else "fields not restored"
    return "; ".join(parts or _differences(judgement.differences, "lost") or [rest])


def _differences(differences: list[Difference], verb: str) -> list[str]:
    fields = sorted({d.name for d in differences if d.kind.endswith("field")})
    uses = sorted({d.name.rpartition(".")[2] for d in differences if d.kind == "use"})
    kinds = {difference.kind for difference in differences}
    others = {
        "parameter": "parameters differ",
        "output": "outputs differ",
        "training": "training differs",
        "use": f"uses lost: {', '.join(uses)}",
    }
    parts = [text for kind, text in others.items() if kind in kinds]
    return [f"fields {verb}: {', '.join(fields)}", *parts] if fields else parts


def _exception(raised: Raised) -> str:
    line = raised.message.strip().partition("\n")[0]
    for pattern, replacement in _INCIDENTAL:
        line = pattern.sub(replacement, line)
    line = " ".join(line.split())[:_LENGTH].rstrip()
    return f"{raised.type}: {line}" if line else raised.type
