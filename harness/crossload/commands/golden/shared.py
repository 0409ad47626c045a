"""What `add`, `import` and `refresh` have in common."""

import fnmatch
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from crossload.commands.golden.provenance import provenance_of, trees_of
from crossload.environments.installed import ReadyEnvironment
from crossload.errors import BadInput, suggest
from crossload.golden import case_sources, writing
from crossload.golden.manifest import Description, Provenance
from crossload.matrix.cases import CaseSource
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import NAME, NAME_RULE, Environment
from crossload.matrix.patterns import GOLDEN_PREFIX, matches
from crossload.matrix.plan import Plan
from crossload.running.session import Session
from crossload.storage import display
from crossload.storage.own_folders import store_location

Reference = Literal["original", "load", "build"]
_REFERENCES = {
    "load": "the reference is the file, as {} loaded it",
    "build": "the reference is a model that the case built in {}",
}


def not_original(reference: Reference, environment: str) -> dict[str, str]:
    """What such a snapshot cannot vouch for. Every result on it lists this as unchecked."""
    return {"the model as it was before it was saved": _REFERENCES[reference].format(environment)}


def is_chosen(name: str, patterns: tuple[str, ...]) -> bool:
    """For the name of a file."""
    wanted = [pattern for pattern in patterns if pattern[:1] != "!"] or ["*"]
    unwanted = [pattern[1:] for pattern in patterns if pattern[:1] == "!"]
    fits = functools.partial(fnmatch.fnmatchcase, name)
    return any(map(fits, wanted)) and not any(map(fits, unwanted))


def destination(matrix: Matrix) -> writing.Destination:
    sources = case_sources.pack(matrix.cases_folder)
    return writing.Destination(matrix.golden_folder, sources, matrix.golden_budget)


def description(case: CaseSource, reference: Reference, environment: str) -> Description:
    return Description(
        reference,
        environment,
        0,
        case.definition,
        "",
        case.file.stem,
        case.class_name,
        case.variant,
    )


def record(session: Session, matrix: Matrix, environment: Environment) -> Provenance:
    ready = session.environments.require(environment.name)
    return provenance_of(matrix, ready, trees_of(matrix, environment, ready))


def cases_matching(plan: Plan, patterns: tuple[str, ...]) -> list[CaseSource]:
    if cases := [case for case in plan.cases if matches(case.name, patterns or ["*"])]:
        return cases
    raise BadInput(
        f"{display(plan.matrix.cases_folder)}: -k {patterns[0]!r} matches no case.",
        suggest(patterns[0], (case.name for case in plan.cases)),
    )


def checked_name(name: str, root: Path) -> str:
    """For a new folder. Some file systems do not tell capitals from small letters."""
    name = name.removeprefix(GOLDEN_PREFIX)
    if not NAME.fullmatch(name) or len(name) > 200:
        raise BadInput(f"{name!r} cannot be the name of a golden folder.", NAME_RULE)
    for other in root.glob("*"):
        if other.name != name and other.name.lower() == name.lower():
            raise BadInput(
                f"{display(other)}: differs from {name} in capitals only.", "Use its name."
            )
    return name


def refuse_private_text(
    models: Iterable[writing.NewModel],
    matrix: Matrix,
    ready: ReadyEnvironment,
    *,
    snapshots_only: bool = False,
) -> None:
    private = [matrix.project_folder, store_location(), ready.executable.parent.parent]
    for model in models:
        files = filter(Path.is_file, model.folder.glob("*" if snapshots_only else "**/*"))
        writing.refuse_private_text(model.case, files, [f for f in private if len(f.parts) > 2])
