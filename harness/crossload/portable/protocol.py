"""The records that cross between the controller and a worker, as JSON."""

from __future__ import annotations

import dataclasses
import json
import sys
from dataclasses import dataclass, field
from typing import Any, ClassVar, Mapping, Sequence, Union

#: The files of a job's folder.
JOB_FILE = "job.json"
JOURNAL_FILE = "journal.jsonl"
ANSWER_FILE = "answer.json"
OUTPUT_FILE = "output.txt"
TRACE_FILE = "trace.txt"
#: The folder with whatever the case saved.
MODEL_FOLDER = "files"
#: The folder, beside the model, that `Case.export` wrote to.
EXPORT_FOLDER = "exported"
#: The last stage of a job, in which a model is printed, saved again and trained further.
USES = "uses"
#: The stage after it, in which an old file is compared with a model that the reader builds.
FRESH_FIT = "fresh fit"
#: The folder that a migration writes its copy to, and the name of that loader.
MIGRATED = "migrated"
#: The loader that is the library's own load.
NATIVE = "native"
#: The exit status of a job that had no room on the disk even to say so.
DISK_FULL = 74
#: Mark a path of which a job asked only whether it exists, or only which modules it holds.
EXISTENCE_OF, MODULES_IN = "?", "+"
#: The variable that gives a worker its `sys.path`, as JSON.
SEARCH_PATH = "CROSSLOAD_SEARCH_PATH"

#: The minor version of this process's Python.
PYTHON = "{}.{}".format(*sys.version_info)

NO_REFERENCE = "there is no reference from the environment that wrote it"

#: What a writer reports as a gap if it read the file only by converting it.
OTHER_LAYOUT = "its layout"
WRITE_A_STEP = "Complete the step below, and give its file with --steps FILE."

#: Follows an estimator's name in those of its cases whose settings are off their defaults.
NONDEFAULT = "_nondefault"
#: Ends an expression that gave the right value, but that the library's source does not have.
INFERRED = "  # inferred: check it"

_VERSION = 3
_TAG = "(record)"


@dataclass(frozen=True)
class PluginLocation:
    name: str
    #: Its `Library`, as `module:Class`.
    reference: str
    #: Its top-level package, and where that lies.
    package: str
    path: str
    #: The top-level modules of the library that it is for.
    modules: Sequence[str]


@dataclass(frozen=True)
class WarmUp:
    """What a worker does once for all the cases that have the same adapter and requirements."""

    #: The class whose `warm_up` is called, as `module:Class`.
    adapter: str
    requires: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    #: The files of the cases folder, to compile but not to run.
    files: tuple[str, ...] = ()
    #: Libraries to import before `warm_up`, for an adapter that serves several.
    packages: tuple[str, ...] = ()
    #: Packages that no plugin knows, to import if they turn out to be a third party's.
    unknown_packages: tuple[str, ...] = ()
    #: The modules in which its cases discover estimators.
    discover: tuple[str, ...] = ()


@dataclass(frozen=True)
class FolderCase:
    """A class in a cases folder."""

    folder: str
    module: str
    class_name: str
    #: The names of all cases that the controller found by reading the source.
    known: Sequence[str]
    #: Its key in the class's `variants`.
    variant: str | None = None


@dataclass(frozen=True)
class FileCase:
    """A user's file, and what the controller read from it."""

    #: Its adapter, as `module:Class`.
    case: str
    source: str
    #: The model's class, as `module:Class`, if the file shows it.
    class_name: str = ""
    #: The names of the file's fields.
    fields: Sequence[str] = ()
    #: From the library's `Identity`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    suffix: str | None = None
    members: Sequence[str] = ()
    side_files: Sequence[str] = ()
    is_own_reference: bool = False
    #: Folders to add to the end of `sys.path`.
    paths: Sequence[str] = ()
    #: Whether a library read it with `read_path`, so that it has no wrapping to take off.
    is_own_format: bool = False
    #: Whether the reference is the file's own contents, and not a load in its writer.
    uses_contents: bool = False
    #: Whether the writer is to call `export`.
    exports: bool = False
    #: Whether the file is a migrated copy, and what the migration changed.
    is_copy: bool = False
    changes: Sequence[Change] = ()
    #: The script that defines `main_names`, which the file has in `__main__`.
    script: str = ""
    main_names: Sequence[str] = ()
    #: `--class`, as `module:Class`.
    model_class: str = ""
    #: `{old: new}` for the user's modules and classes that have moved.
    moved: Mapping[str, str] = field(default_factory=dict)
    #: The file for `Rows`.
    inputs: str = ""
    #: For a record that left out columns: a file of the user's rows that has them all.
    whole_rows: str = ""
    #: Folders for the start of `sys.path`: this side's own version of the user's code.
    first_paths: Sequence[str] = ()
    #: A digest of what each of those holds, which tells a copy of the code from other code.
    first_contents: Sequence[str] = ()
    #: What the controller knows to be unchecked, such as code that is no longer the writer's.
    gaps: Sequence[Gap] = ()
    #: The files and folders that may have the source of its bytecode.
    sources: Sequence[str] = ()
    #: The expressions of `--call`.
    calls: Sequence[str] = ()
    #: The user's environment variables that the worker does not get.
    withheld: Sequence[str] = ()
    #: If the snapshot is for a record: how many values an output may have in it.
    most_values: int = 0


@dataclass(frozen=True)
class EarlierCase:
    """A class in the source that was kept with a golden model."""

    sources: str
    module: str
    class_name: str
    variant: str | None = None


CaseReference = Union[FolderCase, FileCase]


@dataclass(frozen=True)
class MigrationOptions:
    """The options of `crossload migrate`."""

    #: `--set FIELD=VALUE`, unparsed.
    settings: Mapping[str, str] = field(default_factory=dict)
    approximate: bool = False
    adopt_bounds: bool = False
    env_id: str | None = None
    #: One of `Identity.formats`, to write the copy in another format.
    to: str | None = None
    #: The source of `--steps`, and the name of its file.
    steps: str = ""
    steps_name: str = ""


@dataclass(frozen=True)
class SaveJob:
    case: CaseReference
    #: Whether to keep this machine's folders out of the file.
    is_anonymous: bool = False


@dataclass(frozen=True)
class LoadJob:
    case: CaseReference
    #: The folder with the writer's snapshot.
    saved: str
    loader: str = NATIVE
    #: Whether the case may have changed since it wrote that snapshot.
    case_changed: bool = False
    #: The case that is to describe the model, once today's has loaded it.
    described_by: EarlierCase | None = None
    #: Whether the reader saved the file itself, so that it is a fresh fit.
    is_own_file: bool = False
    #: The folder with what the reader saved for this case, if it has: that spares a fit.
    fresh: str = ""


@dataclass(frozen=True)
class DescribeJob:
    """Write a writer's snapshot for a file that exists, by loading it."""

    case: CaseReference
    file: str
    #: The folder with a snapshot that has what `load` needs remembered, and whether that is of the
    #: same model or only of one that the case built.
    saved: str = ""
    is_same: bool = False


@dataclass(frozen=True)
class MigrateJob:
    """Its answer is `Migrated` or `Refusal`."""

    case: CaseReference
    saved: str
    options: MigrationOptions
    #: The name to give the copy.
    target: str


@dataclass(frozen=True)
class TraitsJob:
    """Its answer is `Traits`."""

    case: CaseReference


@dataclass(frozen=True)
class ColumnsJob:
    """Its answer is the user's table, less the columns that the model does not use."""

    case: CaseReference
    runs_own_code: bool


Job = Union[SaveJob, LoadJob, DescribeJob, MigrateJob, TraitsJob, ColumnsJob]


@dataclass(frozen=True)
class Traits:
    """What the controller reads from a case's source, for one with a base that it cannot read."""

    requires: Sequence[str]
    loaders: Sequence[str]
    suite: str
    discovery: Discovery | None = None


@dataclass(frozen=True)
class Discovery:
    """What a case with `discover` finds in one environment."""

    variants: Sequence[str]
    #: The names that it has cases for or excludes, and the working tree's other estimators.
    covered: Sequence[str]
    others: Sequence[str]
    is_tree: bool
    #: The error of each module that does not import.
    failures: Mapping[str, str]
    #: For each entry of `arguments` and `exclude`: whether it applies to anything here.
    used: Mapping[str, bool]


@dataclass(frozen=True)
class ClassSource:
    """What it takes to write a class's `__setstate__`."""

    #: As `module:Class`, like its `bases` in the same package.
    name: str
    file: str = ""
    bases: Sequence[str] = ()
    #: The source of the one that it has, and whether it inherits one.
    setstate: str = ""
    inherits_setstate: bool = False
    has_slots: bool = False

    @property
    def short_name(self) -> str:
        return self.name.partition(":")[2]


@dataclass(frozen=True)
class StateChange:
    """One way in which a loaded model is not as a fresh fit of the reader."""

    MISSING: ClassVar[str] = "missing"
    #: The file has another value, or else the load gave it one.
    OTHER_VALUE: ClassVar[str] = "other value"
    WRONG_VALUE: ClassVar[str] = "wrong value"
    DEFAULT: ClassVar[str] = "other default"
    DROPPED: ClassVar[str] = "dropped"
    #: The file lacks it, and the class gives the fresh fit's value.
    FROM_CLASS: ClassVar[str] = "from the class"
    #: The class is not where the file names it.
    MOVED: ClassVar[str] = "moved"

    kind: str
    #: The class that sets the attribute, and the class of the object that has it.
    owner: ClassSource
    holder: ClassSource
    attribute: str
    #: Values as they are shown. A missing parameter's default is `before`; a move has modules.
    before: str = ""
    after: str = ""
    #: An attribute that only the file has, with the same value.
    old_name: str = ""
    is_parameter: bool = False
    #: Whether the object lies inside the case's model.
    is_inside: bool = False
    #: Whether a method reads it that a loaded model can run. A private one then counts as public.
    is_used: bool = False
    is_public: bool = True
    #: As `package/file.py:LINE`.
    read_at: str = ""
    set_at: str = ""
    #: Expressions over `state` that give the fresh fit's value, the surest first.
    fixes: Sequence[str] = ()
    #: For one that `fit` sets: the file's attributes that show it was fitted.
    fitted_marks: Sequence[str] = ()

    @property
    def name(self) -> str:
        """As a result's differences and expected.toml name it."""
        is_set = self.kind in (self.DEFAULT, self.WRONG_VALUE) and self.before[:1] != "<"
        value = self.after if self.kind == self.DEFAULT else self.before
        what = f"{self.kind} {value}" if is_set else self.kind  # another is another break
        return f"{'.'.join(filter(None, [self.owner.short_name, self.attribute]))} ({what})"

    @property
    def is_break(self) -> bool:
        is_harmless = self.kind in (self.DROPPED, self.FROM_CLASS) or not self.is_public
        return self.kind == self.WRONG_VALUE or not is_harmless


@dataclass(frozen=True)
class Gap:
    """A part of a model that a snapshot does not cover."""

    #: Left out by design, or beyond what can be described. The result only lists it.
    LEFT_OUT: ClassVar[str] = "left out"
    #: An output, with all below it, that this reader cannot compute again. It is not compared.
    NOT_REPEATED: ClassVar[str] = "not repeated"
    #: Evidence that a pass needs. A cell with such a gap is `unverified` at best.
    NO_EVIDENCE: ClassVar[str] = "no evidence"

    what: str
    reason: str
    kind: str = LEFT_OUT

    @staticmethod
    def outputs_of(path: str) -> str:
        return f"outputs of {path}" if path else "outputs"


@dataclass(frozen=True)
class Change:
    """One thing that a load or a migration changed."""

    text: str
    #: Whether the model now trains on in another way. It then is `degraded` at best.
    alters_training: bool = False
    #: Patterns of the fields that differ from the original's because of it.
    fields: Sequence[str] = ()
    #: `{old: new}` for parameters and fields, with all below them, that must still match.
    renames: Mapping[str, str] = field(default_factory=dict)
    #: Parameters and fields, with all below them, that only the outputs can vouch for.
    converted: Sequence[str] = ()
    #: As `renames`, for a part that is now in several places. Each must match it.
    copies: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Whether `text` tells of something that the model can no longer do. It is then `degraded`.
    is_loss: bool = False
    #: `{old: new}` for classes and functions that have another dotted name in the reader.
    moved: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Migrated:
    """What a migration did."""

    changes: Sequence[Change] = ()
    #: What the user should know or do next.
    advice: Sequence[str] = ()
    #: The names in `MigrationOptions.settings` that applied to this file.
    used_settings: Sequence[str] = ()
    #: Top-level modules that the copy must no longer name.
    unwanted_modules: Sequence[str] = ()
    #: As files for `--steps`: those that crossload found, and one that is needed if it fails.
    steps: str = ""
    skeleton: str = ""
    #: What to do then, if that is not to write a step.
    if_it_fails: str = ""


@dataclass(frozen=True)
class Refusal:
    """Why a file cannot be migrated."""

    problem: str
    next_step: str
    #: A file for `--steps`, to be completed.
    steps: str = ""


_RECORDS = {name: value for name, value in globals().items() if dataclasses.is_dataclass(value)}


def encode(value: Any) -> str:
    """Return records, and lists and dicts of them, as JSON."""
    return json.dumps([_VERSION, value], default=_as_json)


def decode(text: str | bytes) -> Any:
    version, value = json.loads(text, object_hook=_as_record)
    if version != _VERSION:
        raise RuntimeError("the controller and the worker are different versions of crossload")
    return value


def _as_json(value: Any) -> Any:
    if type(value).__name__ not in _RECORDS:
        raise TypeError(f"{value!r} is not JSON; use numbers, strings, lists and dicts")
    return {_TAG: type(value).__name__, **vars(value)}


def _as_record(values: dict[str, Any]) -> Any:
    if _TAG not in values:
        return values
    record: Any = _RECORDS[values.pop(_TAG)]
    return record(**values)
