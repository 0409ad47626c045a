"""What a run is compared with: a process for each cell, and one for all of them."""

import collections
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import crossload
from crossload.environments.commands import clean_variables
from crossload.environments.installed import ReadyEnvironment
from crossload.matrix.definition import find_matrix, read_matrix
from crossload.matrix.plan import Cell, Plan
from crossload.portable import protocol, registry
from crossload.progress import Progress
from crossload.results import CellResult, Results
from crossload.running.processes import worker_variables
from crossload.running.session import Options, open_session
from crossload.verdicts.causes import FOREIGN_BYTECODE

_SEED = 7


@dataclass(frozen=True)
class Apart:
    #: For all the run's jobs, from the time that the sample took.
    seconds: float
    sampled: int
    disagreements: list[str]


class Baselines:
    """For the cells that workers ran in `results`, whose saves are in the cache."""

    def __init__(self, project: Path, results: Results) -> None:
        self._project = project
        self._plan = Plan(read_matrix(find_matrix(project)))
        cases = {case.name: case for case in self._plan.cases}
        self.cells = {
            Cell(cases[result.case], result.writer, result.reader, result.loader): result
            for result in results.cells
            if result.is_judged
        }
        self.saves = {(cell.case, cell.writer) for cell in self.cells if not cell.is_golden}

    def a_process_each(self, size: int) -> Apart:
        sample = random.Random(_SEED).sample(list(self.cells), min(size, len(self.cells)))
        with open_session(self._plan, Options(), Progress()) as session:
            session.environments.prepare({name for cell in sample for name in cell.environments})
            models = {cell: session.model_of(cell) for cell in sample}
        apart = Options(isolation="process", use_cache=False)
        with open_session(self._plan, apart, Progress()) as session:
            readers = {cell.reader for cell in sample}
            session.environments.prepare(readers)
            session.environments.repair(readers)
            start = time.perf_counter()
            results = session.load(models)
            seconds = time.perf_counter() - start
        return Apart(
            seconds * (len(self.cells) + len(self.saves)) / len(sample),
            len(sample),
            [cell.id for cell in sample if not _agree(self.cells[cell], results[cell])],
        )

    def floor(self) -> float:
        """As if the cores shared the work evenly. Foreign bytecode would end a process."""
        jobs: dict[str, list[protocol.Job]] = collections.defaultdict(list)
        with open_session(self._plan, Options(), Progress()) as session:
            session.environments.prepare({cell.reader for cell in self.cells})
            for case, writer in self.saves:
                jobs[writer].append(protocol.SaveJob(session.jobs.reference(case)))
            for cell, result in self.cells.items():
                if not result.cause.startswith(FOREIGN_BYTECODE):
                    case, saved = session.jobs.reference(cell.case), session.model_of(cell).folder
                    jobs[cell.reader].append(protocol.LoadJob(case, saved, cell.loader))
            environments = [session.environments.ready[name] for name in jobs]
            with ThreadPoolExecutor(cores := Options().jobs) as threads:
                return sum(threads.map(self._run_all, environments, jobs.values())) / cores

    def _run_all(self, environment: ReadyEnvironment, jobs: list[protocol.Job]) -> float:
        listed = self._project / f"{environment.name}.json"
        listed.write_text(protocol.encode([registry.plugins(), jobs]))
        variables = worker_variables(environment, clean_variables())
        variables["PYTHONPATH"] = os.path.dirname(os.path.dirname(crossload.__file__))
        script = Path(__file__).with_name("floor_process.py")
        start = time.perf_counter()
        subprocess.run(
            [environment.executable, script, listed, self._project],
            env=variables,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start


def _agree(one: CellResult, other: CellResult) -> bool:
    is_chance = all(side.cause.startswith(FOREIGN_BYTECODE) for side in (one, other))
    return is_chance or (one.verdict, one.cause) == (other.verdict, other.cause)
