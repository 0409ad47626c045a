"""Why a job failed, and whose fault that is."""

from typing import NamedTuple

from crossload.matrix.cases import CaseSource
from crossload.running.job_records import JobRecord
from crossload.verdicts.classify import describe_exception


class Failure(NamedTuple):
    stage: str
    #: What went wrong.
    problem: str
    #: The same for a report, with where it happened and what to do.
    summary: str
    #: From outside, so that it says nothing about the case or the file.
    was_killed: bool

    @property
    def is_case_at_fault(self) -> bool:
        return not self.was_killed and self.stage != "start"


def has_failed(record: JobRecord) -> bool:
    return bool(record.evidence.exceptions or record.evidence.ending)


def failure_of(
    record: JobRecord, case: CaseSource, environment: str, found: tuple[str, str] | None = None
) -> Failure:
    """`found` is a stage and a problem that the caller found in what the job left."""
    evidence = record.evidence
    if record.was_killed:
        problem = f"it was killed by {evidence.ending}, perhaps for lack of memory"
        summary = f"{case.name} in {environment}: {problem}. Run it again."
        return Failure(evidence.stage, problem, summary, was_killed=True)
    if found:
        stage, problem = found
    elif evidence.exceptions:
        stage, problem = evidence.stage, describe_exception(evidence.exceptions[0])
    else:
        stage, problem = evidence.stage, f"it ended with {evidence.ending}"
    return Failure(stage, problem, _summary(case, environment, stage, problem), was_killed=False)


def _summary(case: CaseSource, environment: str, stage: str, problem: str) -> str:
    if stage == "start":
        return f"The worker of {environment} does not start: {problem}. Try `crossload clean`."
    if case.user_file:
        return problem
    if stage == "import":
        return (
            f"{case.where}: {case.name} does not import in {environment}: {problem}. "
            "Fix the file, or name the package that it needs in `requires`."
        )
    return (
        f"{case.where}: {case.name} fails at the {stage} stage in {environment}: {problem}. "
        "Fix the case, or narrow its `requires` to the versions that it is written for."
    )
