"""Which cells there are, and which of them a selection means."""

from dataclasses import dataclass
from functools import cached_property

from crossload.errors import BadInput, suggest
from crossload.matrix.cases import CaseSource, find_cases
from crossload.matrix.definition import DEFAULT_LABEL, Environment, Matrix
from crossload.matrix.patterns import GOLDEN_PREFIX, matches
from crossload.storage import digest, display

NATIVE = "native"
LOADERS = (NATIVE,)


@dataclass(frozen=True)
class Cell:
    case: CaseSource
    writer: str
    reader: str
    loader: str = NATIVE

    @cached_property
    def id(self) -> str:
        return f"{self.case.name}/{self.writer}/{self.reader}/{self.loader}"

    @property
    def environments(self) -> tuple[str, ...]:
        """Those that it needs built: a golden model needs no writer."""
        return (
            (self.reader,) if self.writer.startswith(GOLDEN_PREFIX) else (self.reader, self.writer)
        )


@dataclass(frozen=True)
class Selection:
    readers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    loaders: tuple[str, ...] = ()


class Plan:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.cases = find_cases(matrix.cases_folder)

    @cached_property
    def all_cells(self) -> list[Cell]:
        """Every cell that some selection can reach."""
        environments = self.matrix.environments
        return [
            Cell(case, writer.name, reader.name)
            for case in self.cases
            for position, writer in enumerate(environments)
            for reader in environments[0 if self.matrix.both_directions else position :]
        ]

    @property
    def digest(self) -> str:
        return digest([cell.id for cell in self.all_cells], [case.digest for case in self.cases])

    def select(self, selection: Selection) -> list[Cell]:
        for loader in selection.loaders:
            if loader not in LOADERS:
                raise BadInput(f"There is no loader {loader!r}.", suggest(loader, LOADERS))
        pairs = self._pairs(selection)
        in_pairs = [cell for cell in self.all_cells if (cell.writer, cell.reader) in pairs]
        if not in_pairs:
            raise BadInput(
                f"{display(self.matrix.path)}: no writer leads to the chosen readers.",
                "Choose another label, or leave out -m.",
            )
        if not selection.patterns:
            return in_pairs
        named = [cell for cell in self.all_cells if cell.id in selection.patterns]
        if not (selection.readers or selection.labels):  # a whole id needs no label to be found
            in_pairs = list(dict.fromkeys(in_pairs + named))
        chosen = [cell for cell in in_pairs if matches(cell.id, selection.patterns)]
        for pattern in selection.patterns:
            candidates = chosen if pattern.startswith("!") else in_pairs
            if not any(matches(cell.id, [pattern]) for cell in candidates) or not chosen:
                raise self._no_match(pattern)
        return chosen

    def _pairs(self, selection: Selection) -> set[tuple[str, str]]:
        matrix = self.matrix
        if not selection.readers:
            groups = [matrix.labelled(label) for label in selection.labels or (DEFAULT_LABEL,)]
            return {(w.name, r.name) for group in groups for w in group for r in group}
        pairs = set()
        for reader in map(matrix.environment, selection.readers):
            labels = selection.labels or self._home_labels(reader)
            writers = [reader, *(writer for label in labels for writer in matrix.labelled(label))]
            pairs |= {(writer.name, reader.name) for writer in writers}
        return pairs

    def _home_labels(self, reader: Environment) -> tuple[str, ...]:
        labels = self.matrix.labels_of(reader)
        return labels if labels and DEFAULT_LABEL not in labels else (DEFAULT_LABEL,)

    def _no_match(self, pattern: str) -> BadInput:
        case_name = pattern.partition("/")[0].strip("*")
        if any(matches(cell.id, [pattern]) for cell in self.all_cells):
            next_step = "It matches cells outside the selection: change -e, -m or the other -k."
        elif case_name and not any(case.name == case_name for case in self.cases):
            next_step = suggest(case_name, (case.name for case in self.cases))
        else:
            next_step = "Ids read case/writer/reader/loader."
        return BadInput(
            f"{display(self.matrix.path)}: -k {pattern!r} matches no cell.",
            f"{next_step} `crossload list` shows the cells.",
        )
