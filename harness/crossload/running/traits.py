"""Ask an environment what a case discovers, or inherits from a base that is only there."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import msgspec
from packaging.requirements import InvalidRequirement

from crossload.errors import BadInput
from crossload.matrix.cases import CaseSource
from crossload.matrix.environment import alternatives
from crossload.portable import protocol
from crossload.running.job_records import JobRecord, failure_of
from crossload.running.jobs import Jobs
from crossload.running.pool import Task
from crossload.storage import text_digest

_Place = tuple[CaseSource, str]


class TraitsReader(msgspec.Struct, frozen=True):
    requires: tuple[str, ...]
    loaders: tuple[str, ...]
    suite: Literal["models", "damaged"]
    discovery: protocol.Discovery | None = None


class TraitFinder:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        #: None where the case does not import, which its save or load then reports.
        self._found: dict[_Place, TraitsReader | None] = {}
        self.failures: dict[_Place, str] = {}

    def of(self, case: CaseSource, environment: str) -> TraitsReader:
        suite: Literal["models", "damaged"] = "damaged" if case.suite == "damaged" else "models"
        return self._found.get((case, environment)) or TraitsReader(
            case.requires, case.loaders, suite
        )

    def lacking(self, case: CaseSource, environment: str) -> str | None:
        """The first requirement of the case that the environment does not meet."""
        return self._jobs.environments.ready[environment].lacks(self.of(case, environment).requires)

    def ask(self, places: Iterable[_Place]) -> None:
        ready, cache = self._jobs.environments.ready, self._jobs.cache
        new = [
            (case, name)
            for case, name in dict.fromkeys(place for place in places if _is_asked(place[0]))
            if (case, name) not in self._found and name in ready and not self.lacking(case, name)
        ]
        for place in new:
            self._found[place] = cache.get(self._key(place), TraitsReader) if cache else None
        workers = {self._jobs.worker(*place) for place in new}
        uncached = [place for place in new if self._found[place] is None]
        self._jobs.run("reading the cases", uncached, self._task, workers)

    def _key(self, place: _Place) -> str:
        return text_digest(f"{self._jobs.key(*place)} traits")

    def _task(self, place: _Place, advance: Callable[[str], None]) -> Task:
        case, environment = place

        def finish(folder: Path, record: JobRecord) -> None:
            if (folder / protocol.ANSWER_FILE).exists():
                traits = self._found[place] = _read(
                    folder / protocol.ANSWER_FILE, case, environment
                )
                self._jobs.remember(self._key(place), traits, record, case, environment)
            else:
                self.failures[place] = failure_of(record, case, environment).problem
            advance(f"{case.name} in {environment}")

        return self._jobs.task(
            case, environment, protocol.TraitsJob(self._jobs.reference(case)), finish
        )


def _is_asked(case: CaseSource) -> bool:
    return case.has_unread_base or bool(case.discover and not case.variant)


def _read(path: Path, case: CaseSource, environment: str) -> TraitsReader:
    try:
        traits = msgspec.convert(
            protocol.decode(path.read_bytes()), TraitsReader, from_attributes=True
        )
        for requirement in traits.requires:
            alternatives(requirement)
    except (msgspec.ValidationError, InvalidRequirement) as error:
        raise BadInput(
            f"{case.where}: {case.name} inherits an invalid setting in {environment}: {error}.",
            "Set `requires` and `suite` in the case itself.",
        ) from None
    return traits
