"""From the evidence of one load to its verdict."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from crossload.portable.protocol import FRESH_FIT, Gap
from crossload.results import VERDICTS, Difference, Outcome, Raised, Verdict, Warned
from crossload.verdicts.compare import compare, is_complete, is_empty
from crossload.verdicts.coverage import listed
from crossload.verdicts.evidence import missing_evidence
from crossload.verdicts.mentions import is_clear_refusal
from crossload.verdicts.snapshots import Rules, Snapshot
from crossload.verdicts.state import differences_in
from crossload.verdicts.uses import changed_parameters, lost_uses

#: Stages before the file is touched: a failure in them says nothing about it.
_SETTING_UP = ("start", "import")
#: Stages in which the library reads the file, and so may refuse it.
READING = ("load", "read")
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_FATAL = {"SystemExit": "an exit", "MemoryError": "out of memory"}


@dataclass(frozen=True)
class Evidence:
    """What a job left behind, besides its snapshot."""

    stage: str = "start"
    #: The field whose function was being called.
    calling: str = ""
    #: How it ended, if not by finishing: a signal, an exit, a time-out or the memory cap.
    ending: str = ""
    exceptions: list[Raised] = field(default_factory=list)
    warnings: list[Warned] = field(default_factory=list)


@dataclass(frozen=True)
class Judgement:
    verdict: Outcome
    stage: str
    summary: str
    differences: list[Difference] = field(default_factory=list)
    #: How the process died, for a crash.
    ending: str = ""
    #: What it lacks, if it is `unverified`.
    gap: Gap | None = None


def judge(
    saved: Snapshot,
    loaded: Snapshot,
    evidence: Evidence,
    writer: Mapping[str, str],
    reader: Mapping[str, str],
    caused_by_case: Callable[[Difference], bool] = lambda difference: False,
) -> Judgement:
    """`writer` and `reader` give the version of Python and of each package.

    `caused_by_case` tells the differences that come from a change in the case, not in the model.
    """
    for raised in evidence.exceptions:
        if raised.case_at_fault or raised.stage in (*_SETTING_UP, FRESH_FIT):
            return Judgement("error", raised.stage, describe_exception(raised))
    if evidence.stage in _SETTING_UP:
        return Judgement("error", evidence.stage, f"it ended early, with {evidence.ending}")
    if is_empty(saved, loaded.rules):
        return Judgement("error", "parameters", "its snapshot is empty, so nothing can be compared")

    differences = [d for d in compare(saved, loaded, evidence.warnings) if not caused_by_case(d)]
    if crash := _crash(evidence):
        stage, ending = crash
        doing = f"calling {evidence.calling}" if evidence.calling else f"at the {stage} stage"
        return Judgement("crashed", stage, f"{ending} {doing}", differences, ending)

    stage = evidence.exceptions[0].stage if evidence.exceptions else "done"
    options: list[tuple[Verdict, str]] = []
    if unexcused := [difference for difference in differences if not difference.excused]:
        options.append(("wrong", _describe_differences(unexcused)))
    for raised in evidence.exceptions:
        said = describe_exception(raised)
        if raised.stage not in READING:  # it loaded without complaint, and does not work
            options.append(("wrong", f"it loads, then fails at the {raised.stage} stage: {said}"))
        elif is_clear_refusal(raised, _parts(saved), writer, reader):
            options.append(("refused", said))
        else:
            options.append(("obscure", said))
    if not options and not is_complete(saved, loaded):
        return Judgement("error", evidence.stage, "the worker left an unfinished snapshot")
    if not options and (warning := _forbidden_warning(evidence, loaded.rules)):
        options.append(("refused", f"the copy loads with the warning {warning!r}"))
    if differences:
        how = "by the changes below" if loaded.rules.changed_fields else "with a warning"
        options.append(("degraded", f"{how}, {_describe_differences(differences)}"))
    if not any(verdict in ("wrong", "obscure", "refused") for verdict, _ in options):
        lost = [*lost_uses(saved, loaded), *_declared_losses(loaded)]
        options += [("degraded", _describe_losses(lost))] if lost else []
        changed = listed(changed_parameters(saved, loaded))
        options += [("wrong", f"parameter {changed}: other values")] if changed else []
        differences = [*differences, *lost]
    if stale := differences_in(loaded.state):
        made_up = [difference for difference in stale if not difference.excused]
        options.append(
            ("wrong" if made_up else "degraded", _describe_differences(made_up or stale))
        )
        differences = [*differences, *stale]
    if loaded.rules.weights_only:
        options.append(("degraded", "the weights match; the fields are those of a fresh model"))
    options.append(("exact", "everything matches"))
    verdict, summary = min(options, key=lambda option: VERDICTS.index(option[0]))
    if verdict in ("exact", "degraded") and (
        gap := missing_evidence(saved, loaded, writer, reader)
    ):
        seen = summary if differences else "it loads with no fault"
        summary = f"{seen}; not verified ({gap.what}): {gap.reason}"
        return Judgement("unverified", stage, summary, differences, gap=gap)
    return Judgement(verdict, stage, summary, differences)


def _forbidden_warning(evidence: Evidence, rules: Rules) -> str:
    allowed = rules.allowed_warnings
    found = (
        " ".join(warning.message.split())[:200]
        for warning in evidence.warnings
        # Older releases leave every file that they load unclosed, which is not a copy's fault.
        if warning.stage == "load" and warning.category != "ResourceWarning"
        if allowed is not None and not any(re.search(one, warning.message) for one in allowed)
    )
    return next(found, "")


def describe_exception(raised: Raised) -> str:
    message = " ".join(COLOUR_CODE.sub("", raised.message).split())
    if len(message) > 300:
        message = f"{message[:297].rsplit(' ', 1)[0]} ..."
    return f"{raised.type}: {message}" if message else f"{raised.type}, with no message"


def _crash(evidence: Evidence) -> tuple[str, str] | None:
    for raised in evidence.exceptions:
        if raised.type in _FATAL:
            return raised.stage, _FATAL[raised.type]
    return (evidence.stage, evidence.ending) if evidence.ending else None


def _parts(saved: Snapshot) -> set[str]:
    parameters = (tensor.name for tensor in saved.parameters or ())
    return {*(saved.fields or ()), *(saved.stored or ()), *parameters}


def _describe_differences(differences: list[Difference]) -> str:
    by_name: dict[str, Difference] = {}
    for difference in sorted(differences, key=lambda d: d.kind == "stored field"):
        by_name.setdefault(difference.name, difference)
    told = [
        f"{d.name} came back as {_cut(d.loaded)}"
        if d.kind.endswith("field")
        else f"{d.kind} {d.name}: {d.loaded} {d.detail}"
        if d.kind == "training"
        else f"{d.kind} {d.name}: {d.detail}"
        for d in list(by_name.values())[:3]
    ]
    return "; ".join(told) + (f"; and {len(by_name) - 3} more" if len(by_name) > 3 else "")


def _declared_losses(loaded: Snapshot) -> list[Difference]:
    texts = dict.fromkeys(change.text for change in loaded.changes if change.is_loss)
    return [Difference("use", text.partition(":")[0], "", "", text, True) for text in texts]


def _describe_losses(lost: list[Difference]) -> str:
    by_detail: dict[str, list[str]] = {}
    for loss in lost:
        by_detail.setdefault(loss.detail, []).append(loss.name)
    told = [
        detail if detail.startswith(names[0]) else f"{listed(names)}: {detail}"
        for detail, names in by_detail.items()
    ]
    more = f"; and {len(told) - 3} more" if len(told) > 3 else ""
    return f"it answers as before, but something is lost. {'; '.join(told[:3])}{more}"


def _cut(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:57]}..."
