"""Ask the writers which estimators a case with `discover` stands for."""

from collections.abc import Iterable, Iterator

from crossload.matrix.cases import CaseSource
from crossload.matrix.environment import Environment
from crossload.matrix.patterns import matches
from crossload.matrix.plan import Plan, Selection
from crossload.portable.case import variant_name
from crossload.portable.protocol import Discovery
from crossload.progress import Progress
from crossload.running.session import Options, Session, open_session


def discover_for(plan: Plan, selection: Selection, progress: Progress) -> None:
    """For a command that has no session yet. Without such a case, nothing is built."""
    if any(case.discover for case in plan.declared):
        with open_session(plan, Options(), progress) as session:
            discover(plan, session, plan.writers_in(selection))


def discover(plan: Plan, session: Session, writers: Iterable[Environment]) -> None:
    """Every writer is asked, as the files of an estimator that was removed must still load."""
    cases = [case for case in plan.declared if case.discover]
    places = [(c, writer.name) for writer in writers for c in cases if _takes_part(writer, c)]
    session.environments.prepare(dict.fromkeys(name for _, name in places))
    session.traits.ask(places)
    found = {place: one for place in places if (one := session.traits.of(*place).discovery)}
    plan.add_estimators(
        variant_name(case.name, variant)
        for (case, _), one in found.items()
        for variant in one.variants
    )
    plan.discovery_notes = []
    plan.discovery_findings = list(dict.fromkeys(_findings(plan, found)))
    plan.discovery_findings += [
        f"{case.where}: its estimators cannot be listed in {name}: {problem}."
        for case, name in places
        if (problem := session.traits.failures.get((case, name)))
    ]


def _takes_part(writer: Environment, case: CaseSource) -> bool:
    is_named = any(pattern.startswith(f"{case.name}_") for pattern in writer.cases)
    return (
        is_named
        or matches(f"{case.name}_", writer.cases)
        or any("*" in p[:1] for p in writer.cases)
    )


def _findings(plan: Plan, found: dict[tuple[CaseSource, str], Discovery]) -> Iterator[str]:
    covered = {name for one in found.values() for name in one.covered}
    for (case, writer), one in found.items():
        for module in sorted(one.failures.keys() - covered):
            text = (
                f"{case.where}: {module} does not import in {writer} ({one.failures[module]}), so "
                "its estimators are not checked there. Add what it needs to `packages`"
            )
            if one.is_tree:
                yield f"{text}, or name the module in `exclude`."
            else:  # a published release cannot be mended
                plan.discovery_notes.append(f"{text}.")
        if others := [name for name in one.others if name not in covered]:
            yield (
                f"{case.where}: no case covers {', '.join(others)}. Widen `discover`, or name "
                "them in `exclude`."
            )
        answers = [
            found.get((case, e.name))
            for e in plan.matrix.environments
            if e.is_writer and _takes_part(e, case)
        ]
        # An entry may be for a release that was not asked.
        for entry in one.used if all(answers) else ():
            if not any(answer and answer.used.get(entry) for answer in answers):
                yield f"{case.where}: {entry} applies to no estimator. Correct or remove it."
