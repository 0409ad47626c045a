"""Which cells there are, and which of them a selection means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from crossload.errors import BadInput, suggest
from crossload.golden.manifest import GoldenFolder, read_all
from crossload.matrix.cases import CaseSource, find_cases
from crossload.matrix.definition import DEFAULT_LABEL, Matrix
from crossload.matrix.environment import CURRENT, Environment
from crossload.matrix.patterns import GOLDEN_PREFIX, matches
from crossload.portable.protocol import NATIVE
from crossload.storage import digest, display, read_text


class Cell:
    __slots__ = ("case", "environments", "id", "is_golden", "loader", "reader", "writer")

    def __init__(self, case: CaseSource, writer: str, reader: str, loader: str = NATIVE) -> None:
        self.case, self.writer, self.reader, self.loader = case, writer, reader, loader
        self.id = f"{case.name}/{writer}/{reader}/{loader}"
        self.is_golden = writer.startswith(GOLDEN_PREFIX)
        #: Those that it needs built: a golden model needs no writer.
        self.environments = (reader,) if self.is_golden else (reader, writer)

    @property
    def names(self) -> tuple[str, str, str, str, str]:
        return self.id, self.case.name, self.writer, self.reader, self.loader

    def with_loader(self, loader: str) -> "Cell":
        return Cell(self.case, self.writer, self.reader, loader)


@dataclass(frozen=True)
class Selection:
    readers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    loaders: tuple[str, ...] = ()
    #: Whether to go on trying fallbacks after one of them was exact.
    all_fallbacks: bool = False

    def fallbacks_of(self, cell: Cell, loaders: Iterable[str] | None = None) -> list[Cell]:
        """The cells to try where a native one is not exact. Naming a loader asks for that alone."""
        if self.loaders or cell.loader != NATIVE:
            return []
        others = map(cell.with_loader, cell.case.loaders if loaders is None else loaders)
        return [other for other in others if not self.patterns or matches(other.id, self.patterns)]


class Plan:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.cases = find_cases(matrix.cases_folder)
        #: As the source has them. Those with `discover` give way to their estimators in `cases`.
        self.declared = self.cases
        #: What was wrong with the search for those.
        self.discovery_findings: list[str] = []
        self.discovery_notes: list[str] = []
        self._names = [environment.name for environment in matrix.environments]
        folders = sorted(read_all(matrix.golden_folder), key=self._age)
        #: By the name that each has as a writer.
        self.golden = {GOLDEN_PREFIX + folder.name: folder for folder in folders}
        self.order = [*self._names, *self.golden]
        self._golden_by_label = {
            label: [writer for writer, f in self.golden.items() if matches(f.name, patterns)]
            for label, patterns in matrix.golden_writers.items()
        }
        self.add_estimators(name for folder in folders for name in folder.manifest.cases)

    def add_estimators(self, names: Iterable[str]) -> None:
        """Make a case of each name that is one with `discover`, followed by an estimator's."""
        if found := self._estimator_cases(names):
            opened = {(case.file, case.class_name) for case in found}
            kept = (c for c in self.cases if c.variant or (c.file, c.class_name) not in opened)
            self.cases = sorted([*kept, *found], key=lambda case: case.name)
            for name in ("all_cells", "labelled_cells", "all_ids"):
                vars(self).pop(name, None)

    def _estimator_cases(self, names: Iterable[str]) -> list[CaseSource]:
        longest_first = [case for case in reversed(self.declared) if case.discover]
        taken = {case.name for case in (*self.cases, *self.declared)}
        found: dict[str, CaseSource] = {}
        for name in set(names) - taken if longest_first else ():
            for case in (case for case in longest_first if name.startswith(f"{case.name}_")):
                found.setdefault(name, case.for_estimator(name[len(case.name) + 1 :]))
        return list(found.values())

    @cached_property
    def all_cells(self) -> list[Cell]:
        """Every native cell that some selection can reach."""
        return self._cells_of(self.cases)

    def _cells_of(self, cases: list[CaseSource]) -> list[Cell]:
        environments = self.matrix.environments
        matching = {
            patterns: {case.name for case in cases if matches(case.name, patterns)}
            for patterns in {e.cases for e in environments}
        }
        writers = [
            (e.name, n, matching[e.cases]) for n, e in enumerate(environments) if e.is_writer
        ]
        writers += [(name, self._age(f), {*f.manifest.cases}) for name, f in self.golden.items()]
        readers = [
            (e.name, n, matching[e.cases]) for n, e in enumerate(environments) if e.is_reader
        ]
        cells = []
        for case in cases:
            reading = [(reader, age) for reader, age, has in readers if case.name in has]
            cells += [
                Cell(case, writer, reader)
                for writer, writer_age, has in writers
                if case.name in has
                for reader, age in reading
                if age >= writer_age or self.matrix.both_directions
            ]
        return cells

    @cached_property
    def labelled_cells(self) -> list[Cell]:
        """`all_cells`, less the golden ones that every label of their reader leaves out."""
        chosen = {
            (writer, reader.name)
            for reader in self.matrix.environments
            for label in self.matrix.labels_of(reader) or (DEFAULT_LABEL,)
            for writer in self.golden_writers(label)
        }
        return [c for c in self.all_cells if not c.is_golden or (c.writer, c.reader) in chosen]

    def golden_writers(self, label: str) -> list[str]:
        return self._golden_by_label.get(label, list(self.golden))

    def golden_cells(self, reader: str) -> list[Cell]:
        return [
            Cell(case, writer, reader)
            for case in self.cases
            for writer, folder in self.golden.items()
            if case.name in folder.manifest.cases
        ]

    @cached_property
    def all_ids(self) -> list[str]:
        """What a pattern in the matrix or in expected.toml can refer to."""
        cells = [*self.all_cells, *self.golden_cells(CURRENT)]
        path = self.matrix.expected_path
        if any(case.discover for case in self.declared) and path.exists():
            # Only the writers of this run were asked for their estimators.
            named = re.findall(r"""["'{,]([\w.-]+)(?=[/,}])""", read_text(path))
            cells += self._cells_of(self._estimator_cases(named))
        stems = [(cell.id.removesuffix(NATIVE), cell.case.loaders) for cell in cells]
        return [cell.id for cell in cells] + [
            stem + name for stem, loaders in stems for name in loaders
        ]

    @property
    def digest(self) -> str:
        manifests = [repr(folder.manifest.cases) for folder in self.golden.values()]
        cases = [case.digest for case in self.declared]
        # Each part of a run may have discovered other estimators.
        ids = self.order if any(case.discover for case in self.declared) else self.all_ids
        return digest(ids, cases, manifests)

    @property
    def inputs(self) -> list[object]:
        """All that the plan was made from, on this machine."""
        cases = [(c.name, c.file, c.digest, c.requires, c.loaders, c.suite) for c in self.cases]
        return [self.matrix, cases, {n: list(f.manifest.cases) for n, f in self.golden.items()}]

    def _age(self, folder: GoldenFolder) -> int:
        """Its environment's place in the matrix; one that has left it is older than all."""
        names = (folder.name, folder.manifest.environment, folder.manifest.oldest_reader)
        return next((self._names.index(name) for name in names if name in self._names), -1)

    def select(self, selection: Selection) -> list[Cell]:
        known = sorted({NATIVE, *(loader for case in self.cases for loader in case.loaders)})
        for loader in selection.loaders:
            if loader not in known:
                raise BadInput(f"No case offers the loader {loader!r}.", suggest(loader, known))
        in_patterns = [
            p.rpartition("/")[2] for p in selection.patterns if p.count("/") == 3 and p[0] != "!"
        ]
        loaders = selection.loaders or [name for name in known if name in in_patterns] or [NATIVE]
        reachable = [
            cell if loader == NATIVE else cell.with_loader(loader)
            for cell in self.all_cells
            for loader in dict.fromkeys(loaders)
            if loader == NATIVE or loader in cell.case.loaders
        ]
        pairs = {
            (writer, reader)
            for reader, label in self._readers_and_labels(selection)
            for writer in (
                reader,
                *(environment.name for environment in self.matrix.labelled(label)),
                *self.golden_writers(label),
            )
        }
        in_pairs = [cell for cell in reachable if (cell.writer, cell.reader) in pairs]
        if not in_pairs:
            raise BadInput(
                f"{display(self.matrix.path)}: the selection has no cell.",
                "Choose another label or loader, or check the environments' `cases` and `role`.",
            )
        if not selection.patterns:
            return in_pairs
        named = [cell for cell in reachable if cell.id in selection.patterns]
        if not (selection.readers or selection.labels):  # a whole id needs no label to be found
            in_pairs = list(dict.fromkeys(in_pairs + named))
        chosen = [cell for cell in in_pairs if matches(cell.id, selection.patterns)]
        for pattern in selection.patterns:
            candidates = chosen if pattern.startswith("!") else in_pairs
            if not any(matches(cell.id, [pattern]) for cell in candidates) or not chosen:
                raise self._no_match(pattern)
        return chosen

    def writers_in(self, selection: Selection) -> list[Environment]:
        """Those that may have a cell in it, whatever the cases are."""
        names = {
            name
            for reader, label in self._readers_and_labels(selection)
            for name in (reader, *(other.name for other in self.matrix.labelled(label)))
        }
        parts = [pattern.split("/") for pattern in selection.patterns if pattern[:1] != "!"]
        if parts and all(len(part) == 4 and part[1] in self.order for part in parts):
            names = {part[1] for part in parts}
        return [e for e in self.matrix.environments if e.name in names and e.is_writer]

    def labels_in(self, selection: Selection) -> list[str]:
        """The labels that give the selection its writers."""
        return list(dict.fromkeys(label for _, label in self._readers_and_labels(selection)))

    def _readers_and_labels(self, selection: Selection) -> list[tuple[str, str]]:
        matrix = self.matrix
        if not selection.readers:
            labels = selection.labels or (DEFAULT_LABEL,)
            return [(reader.name, label) for label in labels for reader in matrix.labelled(label)]
        for name in selection.readers:
            if not matrix.environment(name).is_reader:
                raise BadInput(
                    f'{display(matrix.path)}: {name} has role = "writer", so it loads nothing.',
                    f"Name a reader, or select the cells that it writes with -k '*/{name}/*'.",
                )
        return [
            (reader.name, label)
            for reader in map(matrix.environment, selection.readers)
            for label in selection.labels or self._home_labels(reader)
        ]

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


from crossload.portable.protocol import NATIVE as NATIVE  # MOVED  # noqa
