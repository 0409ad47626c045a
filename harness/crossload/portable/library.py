"""`Library`, the interface of a plugin, and the records that its methods take and return."""

from __future__ import annotations

import sys
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Collection,
    ContextManager,
    Iterable,
    Mapping,
    NamedTuple,
    Sequence,
)

if TYPE_CHECKING:
    from crossload.portable.case import Case
    from crossload.portable.formats.saved import SavedFile
    from crossload.portable.formats.zips import Members
    from crossload.portable.objects import Objects
    from crossload.portable.origin import Origin


class Normalized(NamedTuple):
    """A value in a form that is the same in every release: its kind, and what defines it."""

    kind: str
    attributes: Mapping[str, Any]


@dataclass(frozen=True)
class Identity:
    """What a library recognized a file as."""

    #: Loads, describes and migrates the file in a worker.
    case: type[Case]
    #: JSON values for the case, which finds them in `self.remembered`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: What the reader must have. By default, the case's `requires`.
    requires: Sequence[str] = ()
    #: The ending of the path that the case is given, if not its own `suffix`.
    suffix: str | None = None
    #: The files of a folder that the case needs, if not all.
    members: Sequence[str] = ()
    #: Whether all of it can be read without running it, so that it is its own reference.
    is_own_reference: bool = False
    #: False if no environment that crossload could propose is known to be like the writer's.
    has_known_writer: bool = True
    #: For a format that other libraries build on. Any other library's claim wins.
    is_generic: bool = False
    #: The ending of a migrated copy, if it differs from the original's. "" suits a folder.
    copy_suffix: str | None = None
    #: What takes this identity's place under `migrate --to FORMAT`, by format.
    formats: Mapping[str, Identity] = field(default_factory=dict)
    #: Sentences that `check` adds to its advice, whatever the verdict.
    notes: Sequence[str] = ()
    #: Folders of modules that were saved with the model, for the start of `sys.path`.
    code_folders: Sequence[str] = ()
    #: The files beside it that are part of it. A `*` at the start stands for its own name.
    side_files: Sequence[str] = ()


class Library:
    """All that crossload knows about one library. Every method is optional.

    Register a subclass under the entry point group `crossload.libraries`. Its module is imported
    in the controller and in workers, so it must run on Python 3.7, and must import the library
    itself only inside the methods that run in a worker. A `causes.toml`, a `releases.toml` and
    a `constraints.toml` beside the module are used.
    """

    #: The name of its entry point. crossload sets it.
    name = ""
    #: `{top-level module: distribution}`. A file can cause these to be installed.
    distributions: Mapping[str, str] = {}
    #: Distributions that take too long to build from source.
    wheels_only: Sequence[str] = ()
    #: Whether a file that shows no version is dated by the source of each release, as one of a
    #: library with no plugin is. Otherwise it has no reference without pins.
    is_dated_by_source = False
    #: Endings of files that only `read_path` can read.
    suffixes: Sequence[str] = ()
    #: Prefixes of the dotted names of classes whose arrays are not weights.
    not_weights: Sequence[str] = ()
    #: A pattern of the warnings that the library gives even on loading a file of its own release.
    own_warnings = ""
    #: Whether snapshots of format 1, which are older than plugins, went through its `normalize`.
    normalizes_format_1 = False

    @property
    def folder(self) -> Path:
        """The folder of the plugin's module and data files."""
        return Path(sys.modules[type(self).__module__].__file__ or "").parent

    # Reading a file, in any process. These must run nothing that the file holds.

    def model_members(self, folder: Path) -> Collection[str]:
        """Return the names in a folder that together are one model; none if it is not a model."""
        return ()

    def read_path(self, path: Path) -> SavedFile | None:
        """Read a file or a folder in a format of the library's own."""
        return None

    def read_archive(self, name: str, members: Members, resources: ExitStack) -> SavedFile | None:
        """Read the members of a zip, or of a folder that was unzipped."""
        return None

    def refine(self, file: SavedFile) -> SavedFile | None:
        """Return a pickle or a torch checkpoint with other fields or tensors than the default."""
        return None

    # In the controller.

    def identify(self, file: SavedFile) -> Identity | None:
        """Claim a file for `check` and `migrate`. Raise `Unreadable` to refuse one of your own."""
        return None

    def infer_versions(self, file: SavedFile, origin: Origin) -> None:
        """Add to `origin` what a file shows of the library's version. It may be another's file."""

    def requirement(self, distribution: str) -> str:
        """Return what a reader must have for a pickle that names one of `distributions`."""
        return distribution

    def example_case(self) -> str | None:
        """Return the source of a working case with the library's adapter, for `crossload init`.

        The default is the text of `example_case.txt` beside the module. It has one class, named
        "example", with a `build` method.
        """
        path = self.folder / "example_case.txt"
        return path.read_text("utf-8") if path.exists() else None

    def invalid_metadata(self, pins: Mapping[str, str]) -> tuple[str, str] | None:
        """Return the name and version of a release that these pins need, and installers refuse."""
        return None

    # In the user's own program.

    def tolerant_loader(self) -> Callable[..., Any] | None:
        """Return a loader of its own for `crossload.load`, which passes the path and options on."""
        return None

    def keeping_random_state(self) -> ContextManager[object]:
        """Return a context that puts back what `seed` changes."""
        return nullcontext()

    # In a worker, once one of `distributions` is imported there.

    def normalize(self, value: Any) -> Normalized | None:
        """Describe one of the library's own values, wherever it is nested.

        Golden models keep the result for good, so a later release may only add attributes.
        """
        return None

    def objects(self) -> Objects | None:
        """Return what describes, calls and migrates the library's objects inside any pickle.

        With this, `check` and `migrate` take every pickle and joblib file that names the library.
        The controller calls it too, so it must not import the library.
        """
        return None

    def as_table(self, value: Any) -> dict[str, Any] | None:
        """Return one of the library's tables in the plain form of `portable.tables`."""
        return None

    def from_table(self, table: dict[str, Any]) -> Any:
        """Rebuild such a table. This is asked even before the library is imported."""
        return None

    def output_labels(self, output: Any) -> Sequence[str] | None:
        """Return the labels of an output that its array lacks, such as a table's columns."""
        return None

    def watch_training(
        self, owners: Iterable[Any], parameters: Mapping[str, Any]
    ) -> ContextManager[set[str]]:
        """Return a context for `resume`, given the owners of the case's `components`.

        On leaving it, its set names the parameters whose gradients were only rounding error.
        """
        return nullcontext(set())

    def seed(self, seed: int) -> None:
        """Seed the library's global random state. It is called before each step of a job."""
