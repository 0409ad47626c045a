"""The results file: the outcome of each cell. Every report is made from it alone."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

import msgspec

from crossload.errors import BadInput, ExitStatus, NewerFormat
from crossload.portable.protocol import MIGRATED, StateChange
from crossload.storage import display
from crossload.storage.writing import create_if_missing, write_atomically

FORMAT = 1

Verdict = Literal["crashed", "wrong", "obscure", "refused", "degraded", "exact"]
#: `unverified` is for a user's file that showed no fault, but lacks the evidence for `exact`.
Outcome = Verdict | Literal["unverified", "skipped", "error"]
Status = Literal["same", "repairable", "broken", "not checked"]
STATUSES: tuple[Status, ...] = get_args(Status)
#: From worst to best.
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
ACCEPTABLE: tuple[Verdict, ...] = ("refused", "degraded", "exact")
#: The id of the explanation that says that no known cause matches.
UNKNOWN = "unknown"
#: The reason of an ignored file that is plainly not a model.
OTHER_FILE = "not a model"

_CELLS_AT_A_TIME = 100


class Curve(msgspec.Struct):
    """A schedule's values; None where it gave no finite number."""

    at: list[float]
    saved: list[float | None]
    loaded: list[float | None]


class Explanation(msgspec.Struct, omit_defaults=True):
    id: str
    cause: str
    remedy: str
    #: The start of `remedy` that holds for this cell only: which other loader to use, and how.
    workaround: str = ""


#: A difference's side that lacks the part, and the detail of parts that only changed places.
NOTHING, REORDERED = "nothing", "the order changed"


class Difference(msgspec.Struct, omit_defaults=True):
    #: "stored field" is a field as the library's reader returned it, before any model was built.
    #: "use" is something else that people do with a model, such as `get_params`.
    #: "attribute" is one that differs from a fresh fit's; `saved` is then what that has.
    kind: Literal["parameter", "field", "stored field", "output", "training", "use", "attribute"]
    name: str
    saved: str
    loaded: str
    detail: str = ""
    #: A lost use; or a lost field that a warning named, and that is None, absent or the default.
    excused: bool = False
    #: Bytecode that came back as a function, and gives other results.
    in_results: bool = False
    curve: Curve | None = None


class Raised(msgspec.Struct):
    stage: str
    type: str
    message: str
    traceback: str
    case_at_fault: bool = False


class Warned(msgspec.Struct, omit_defaults=True):
    stage: str
    category: str
    message: str
    #: Whether a call gave it here, and the same call did not in the writer.
    is_new: bool = False


class WriterVersion(msgspec.Struct, frozen=True):
    """A version in a file's reference, or a range of them, and how it is known."""

    name: str
    version: str
    source: str

    def __str__(self) -> str:
        return f"{self.name} {self.version} ({self.source})"


class Checked(msgspec.Struct):
    """How much was compared."""

    parameters: int = 0
    fields: int = 0
    outputs: int = 0
    #: Where the outputs' inputs came from. "recorded" is for a snapshot that does not say.
    inputs: Literal["none", "generated", "case", "given", "recorded"] = "none"
    #: 0 where the inputs are no batch of rows.
    rows: int = 0
    resumed: bool = False
    #: How many of the outputs are on rows that were added to those inputs, by their source.
    further_outputs: dict[str, int] = {}
    #: How many other things were tried, such as `get_params` and saving it again.
    uses: int = 0


class ComparedOutput(msgspec.Struct):
    """One call that both sides answered."""

    name: str
    #: Where its rows came from, as in `Checked.inputs`; or "call".
    inputs: str
    #: The length of the answer; 0 if it has none.
    rows: int
    #: The largest one. None where it is no number.
    difference: float | None


class Unchecked(msgspec.Struct, frozen=True):
    """Something that was skipped."""

    what: str
    reason: str


class FallbackResult(msgspec.Struct, omit_defaults=True):
    summary: str
    checked: Checked
    outputs: list[ComparedOutput] = []
    unchecked: list[Unchecked] = []
    changes: list[str] = []


class CellResult(msgspec.Struct, omit_defaults=True):
    id: str
    case: str
    writer: str
    reader: str
    loader: str
    verdict: Outcome
    stage: str
    summary: str
    differences: list[Difference]
    #: A signature of the evidence, the same for cells that fail in the same way.
    cause: str = ""
    #: That cause in plain words, and what to do.
    explanation: Explanation | None = None
    # These two are always written, which takes factories that msgspec cannot see through.
    checked: Checked = msgspec.field(default_factory=Checked)
    unchecked: list[Unchecked] = msgspec.field(default_factory=list[Unchecked])
    holds_bytecode: bool = False
    exceptions: list[Raised] = []
    warnings: list[Warned] = []
    trace: str = ""
    output: str = ""
    #: For an error: whether a file of the user's, rather than crossload, is at fault.
    bad_input: bool = False
    seconds: float = 0
    cached: bool = False
    #: Why this cell fails the run, if it does.
    finding: str = ""
    #: Whether that is `require-exact`, which no entry of expected.toml can excuse.
    must_be_exact: bool = False
    #: The reason that expected.toml gives, if the outcome is a known one.
    known: str = ""
    #: Whether it is better than that, under `expect-exact`.
    is_improved: bool = False
    #: A checksum of each output that differs, which shows when it changes again.
    answers: dict[str, float] = {}
    #: For a case with `discover`: the estimator's name.
    estimator: str = ""
    #: How the loaded model differs from a fresh fit, and the names of those changes that are known.
    state: list[StateChange] = []
    known_state: list[str] = []
    #: Whether it ran only because the native cell was not exact.
    is_fallback: bool = False
    #: For such a native cell: each fallback's verdict.
    fallbacks: dict[str, Outcome] = {}
    #: For a user's file, whose fallbacks are not cells of the results: what each one showed.
    fallback_results: dict[str, FallbackResult] = {}
    #: The fallbacks that were not run, because another was already exact.
    fallbacks_not_tried: list[str] = []
    #: Parameters that the writer's file lists more than once.
    repeated: list[str] = []
    #: For a user's file: whether it is `unverified`, or is a model that has no reference.
    unverified: bool = False
    #: For a user's file: the writer's versions that matter.
    writer_versions: list[WriterVersion] = []
    #: For a user's file: its path or URL.
    path: str = ""
    #: The end of that path which lies inside an archive.
    member: str = ""
    sha256: str = ""
    #: The main versions that it was saved with.
    saved_with: str = ""
    #: When its record was made, if that was its reference.
    recorded: str = ""
    outputs: list[ComparedOutput] = []
    next_step: str = ""
    #: For a migration: each change made, and the copy, if one was kept.
    changes: list[str] = []
    copy: str = ""
    #: A file for `--steps`: those that were found, or where there is no copy, one to complete.
    steps: str = ""
    #: Whether an earlier run wrote that copy, so that this one only verified it.
    is_earlier_copy: bool = False
    #: The case's suite; a user's file has none.
    suite: str = ""
    #: Whether the file was saved by the very environment that loads it.
    is_own_file: bool = False
    #: For a golden model: whether its case may have changed since it recorded the snapshot, and
    #: whether it now describes more than that has.
    case_changed: bool = False
    is_outgrown: bool = False
    #: For a skipped cell: why, and the environments of which that is true.
    skipped_for: Literal["", "missing", "requires", "build"] = ""
    skipped_in: list[str] = []

    @property
    def is_judged(self) -> bool:
        return self.verdict in VERDICTS

    @property
    def may_be_repairable(self) -> bool:
        """Whether only its writer could tell, which `check` does not build for a record."""
        has_no_loader = "exact" not in self.fallbacks.values()
        return bool(self.recorded) and MIGRATED in self.fallbacks_not_tried and has_no_loader

    @property
    def status(self) -> Status:
        """For a user's file: the verdict in plain words."""
        if not self.is_judged:
            return "not checked"
        if self.verdict == "exact":
            return "same"
        repaired = self.fallbacks.get(MIGRATED)
        is_better = repaired == "exact" or repaired == "degraded" != self.verdict
        return "repairable" if is_better else "broken"


class EnvironmentResult(msgspec.Struct, omit_defaults=True):
    python: str = ""
    packages: dict[str, str] = {}
    #: Why it could not be used, and how to get it.
    missing: str = ""
    #: For an unlocked one: how its packages differ from the last lock before it in the matrix.
    moved: list[str] = []
    moved_since: str = ""
    #: The packages that it builds from a folder, whose code can change under the same version.
    working_trees: list[str] = []


def version_changes(
    before: EnvironmentResult, after: EnvironmentResult
) -> dict[str, tuple[str, str]]:
    old, new = ({"python": side.python, **side.packages} for side in (before, after))
    pairs = {name: (old.get(name, "none"), new.get(name, "none")) for name in {**old, **new}}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


class Ignored(msgspec.Struct):
    """A file or folder below a path of `check` or `migrate` that was not taken for a model."""

    path: str
    reason: str


class Shard(msgspec.Struct):
    index: int
    count: int
    #: A digest of the cells that were split.
    selection: str

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


class FilesRun(msgspec.Struct):
    """How `check` or `migrate` was run."""

    command: str
    date: str
    #: A line about each.
    readers: list[str]
    #: The command that migrates all the repairable files.
    repair: str = ""
    #: The file of known outcomes that `accept` writes to.
    expected: str = ""


class Results(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    crossload: str
    #: A digest of the matrix's cells and cases, the same on every machine.
    plan: str = ""
    shard: Shard | None = None
    #: The names of all writers and readers, oldest first.
    order: list[str] = []
    environments: dict[str, EnvironmentResult]
    #: Findings that belong to no cell.
    findings: list[str] = []
    notes: list[str] = []
    #: For each case or golden model that was only skipped here: the `writer/reader` pairs that
    #: might still run it. When the parts of a run leave none between them, that is a finding.
    untried: dict[str, list[str]] = {}
    ignored: list[Ignored] = []
    files: FilesRun | None = None
    require_interpreters: bool = False
    seconds: float = 0
    #: Stays last, for `_encoded`.
    cells: list[CellResult]

    def position(self, name: str) -> int:
        return self.order.index(name) if name in self.order else len(self.order)

    def position_of(self, cell: CellResult) -> tuple[bool, str, int, int]:
        return cell.is_fallback, cell.case, self.position(cell.writer), self.position(cell.reader)

    def exit_status(self) -> ExitStatus:
        errors = [cell.bad_input for cell in self.cells if cell.verdict == "error"]
        if errors and all(errors):
            return ExitStatus.BAD_INPUT
        lacks_python = any(environment.missing for environment in self.environments.values())
        if errors or (lacks_python and self.require_interpreters):
            return ExitStatus.COULD_NOT_FINISH
        if not any(cell.is_judged or cell.verdict == "unverified" for cell in self.cells):
            return ExitStatus.COULD_NOT_FINISH
        if self.findings or any(cell.finding for cell in self.cells):
            return ExitStatus.FINDINGS
        return ExitStatus.OK

    def write(self, path: Path) -> None:
        write_atomically(path, self._encoded())

    def _encoded(self) -> Iterator[bytes]:
        """A few cells at a time: their shared evidence takes far more room as text."""
        yield msgspec.json.encode(msgspec.structs.replace(self, cells=[])).removesuffix(b"]}")
        for first in range(0, len(self.cells), _CELLS_AT_A_TIME):
            cells = self.cells[first : first + _CELLS_AT_A_TIME]
            yield (b"," if first else b"") + msgspec.json.encode(cells)[1:-1]
        yield b"]}\n"

    def write_as_latest(self, path: Path) -> None:
        """Into the project's own folder for results, which keeps itself out of git."""
        if not is_free_for_results(path):
            problem = f"{display(path)} is not a results file, and is left as it is"
            warnings.warn(f"{problem}. Move it, so that results can be kept there.", stacklevel=1)
            return
        self.write(path)
        create_if_missing(path.with_name(".gitignore"), "*\n")


def is_free_for_results(path: Path) -> bool:
    """Whether it holds nothing, or earlier results."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        return bool(re.match(rb'\Z|\{\s*"format":\s*\d+,\s*"crossload":', file.read(100)))


class _Header(msgspec.Struct):
    format: int


def read_results(path: Path) -> Results:
    try:
        data = path.read_bytes()
        NewerFormat.check(display(path), msgspec.json.decode(data, type=_Header).format, FORMAT)
        return msgspec.json.decode(data, type=Results)
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        problem = f"is not a whole results file ({error})"
    raise BadInput(f"{display(path)}: {problem}.", "`crossload run` writes one.")
