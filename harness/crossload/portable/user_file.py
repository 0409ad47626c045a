"""A user's own file as a case: `build` loads it, in the environment that wrote it."""

from __future__ import annotations

import collections
import contextlib
import shutil
import sys
import traceback
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Mapping, NamedTuple, Sequence

from crossload.portable import user_code
from crossload.portable.case import Case
from crossload.portable.formats import containers
from crossload.portable.path_finder import PathFinder
from crossload.portable.protocol import FileCase, Migrated, MigrationOptions, Refusal
from crossload.portable.rows import Rows
from crossload.portable.snapshot import arrays

if TYPE_CHECKING:
    from crossload.portable.formats.saved import SavedFile

#: A field of every model, so that a file with no readable weight or setting is still loaded.
_LOADED = "(loaded)"


class Contents(NamedTuple):
    """What can be compared between a file and the model that it loads as, with no writer."""

    fields: Mapping[str, Any]
    tensors: Mapping[str, Any]
    #: `{what: reason}` for the rest.
    unread: Mapping[str, str] = {}


class UserFile(Case):
    """The base of the cases that `check` and `migrate` run. Put it before an adapter:

        class Results(UserFile, ResultsCase): ...

    The adapter's `load`, `parameters`, `fields`, `inputs` and `outputs` then judge the file.
    """

    #: What the controller read from the file.
    file: FileCase
    #: The user's own inputs. A case that uses them raises `UnsuitableRows` if they do not fit.
    rows: Rows | None = None
    #: In the reader, the folder that `export` wrote to.
    exported: Path
    moved_classes: Sequence[type] = ()
    #: The model's own top-level packages. An attribute that they miss means a broken model.
    packages: Sequence[str] = ()
    #: A pattern of the warnings with which the library drops or alters part of a file. An
    #: environment that raises one gives no reference.
    lossy_warnings = ""
    #: The loaders to try where `load` is not exact. An adapter's own may need `build`.
    fallbacks: Sequence[str] = ()
    #: Without the model's own data, chance decides which tensors `resume` moves.
    compares_movement = False

    def configure(self, file: FileCase) -> None:
        """Take the file that the case is for. It is called first."""
        self.file = file
        self.remembered = {"class": file.class_name}
        self.declared_changes = file.changes
        self.rows = Rows(Path(file.inputs)) if file.inputs else None
        sys.path[:] = [*file.first_paths, *sys.path, *file.paths]
        if file.first_paths or file.paths or file.script:
            sys.dont_write_bytecode = True  # those folders are the user's
        if file.script:
            user_code.Script(Path(file.script), file.main_names).run_as_main()

    def alias_moved_names(self) -> None:
        """Make the old names of `--rename` work: for `migrate`, and after a copy has loaded."""
        found = user_code.alias(self.file.moved)
        self.moved_classes = [item for item in found if isinstance(item, type)]

    def given_class(self) -> Any:
        """Return the class that `--class` names, or None."""
        if not self.file.model_class:
            return None
        return user_code.look_up(self.file.model_class)

    def copy_original(self) -> Path:
        """Copy the file into the job's folder, as its library wrote it."""
        self.original = Path(f"original{self.suffix}").absolute()
        if not self.file.is_own_format:
            containers.write_clean_copy(self.file.source, self.original)
        elif Path(self.file.source).is_dir():
            shutil.copytree(self.file.source, self.original)
        else:
            shutil.copyfile(self.file.source, self.original)
        return self.original

    def build(self) -> Any:
        with warnings.catch_warnings():
            if self.lossy_warnings:
                warnings.filterwarnings("error", message=f".*({self.lossy_warnings})")
            model = self.load(self.copy_original())
        self.check_against_file(model)
        return model

    def save(self, model: Any, path: Path) -> None:
        self.original.rename(path)

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {**super().remember(model), **self.remembered}

    def check_against_file(self, model: Any) -> None:
        """In the writer: raise if the model is not what `self.original` holds."""

    def try_calling(self, model: Any) -> None:
        """In the reader: call a model that has no reference outputs. Raise only if it is broken."""
        with self.ignoring_unsuitable_inputs():
            self.outputs(model, self.inputs(model))

    def unchecked_in_reader(self, model: Any) -> Mapping[str, str]:
        """As `unchecked`, for what only the loaded model shows. It is called after the outputs."""
        return {}

    @contextlib.contextmanager
    def ignoring_unsuitable_inputs(self) -> Iterator[None]:
        """Suppress any exception that a wrong guess at the inputs can have caused."""
        try:
            yield
        except Exception as error:
            if self.is_missing_state(error):
                raise

    def is_missing_state(self, error: Exception) -> bool:
        """Whether the library missed a part of the model, which no choice of inputs can cause."""
        if not isinstance(error, AttributeError):
            return False
        prefixes = tuple(f"{package}." for package in self.packages)
        frame = list(traceback.walk_tb(error.__traceback__))[-1][0]
        owner = getattr(error, "obj", None)  # set from Python 3.10 on
        if owner is None and frame.f_globals.get("__name__", "").startswith(prefixes):
            # Before 3.10, or raised by hand, as for a model that looks unfitted.
            owner = frame.f_locals.get("self", frame.f_locals.get("estimator"))
        return any(base.__module__.startswith(prefixes) for base in type(owner).__mro__)

    def stored_contents(self, file: SavedFile) -> Contents:
        """With no writer: return the weights and plain settings that the file shows."""
        fields = {}
        for name, field in file.fields.items():
            with contextlib.suppress(Exception):
                if isinstance(field.graph(), (bool, int, float, str)) and name[0] != "_":
                    fields[name] = field.graph()
        stored = [pair for pair in file.tensors() if self.loads_as_stored(pair[0])]
        # As with the keys 1 and "1", or "a.b" and "b" below "a".
        counts = collections.Counter(name for name, _ in stored)
        unread = {name: "several tensors have this name" for name in counts if counts[name] > 1}
        tensors = {
            name: tensor.read()
            for name, tensor in stored
            if tensor.dtype != "other" and name not in unread
        }
        unread["other fields"] = "only weights and plain settings can be read from the file itself"
        return Contents(fields or {_LOADED: True}, tensors, unread)

    def loads_as_stored(self, name: str) -> bool:
        """Whether the file's tensor of this name is at the same path in the loaded model."""
        return name in self.file.fields

    def loaded_contents(
        self, model: Any, fields: Sequence[str], tensors: Sequence[str]
    ) -> Contents:
        """With no writer: return what the loaded model has under the names of `stored_contents`."""
        follow = PathFinder().follow
        plain = {name: next(follow(model, [name]), None) for name in fields}
        found = {
            name: next(filter(arrays.is_array, follow(model, name.split("."))), None)
            for name in tensors
        }
        return Contents(
            # All of its own, so that a function which would crash the user's process crashes this.
            {
                **self.fields(model),
                **{name: value for name, value in plain.items() if value is not None},
                _LOADED: True,
            },
            {name: arrays.as_stored(item) for name, item in found.items() if item is not None},
        )

    def export(self, model: Any, folder: Path) -> None:
        """In the writer: put into `folder` what `migrate` needs and only this release can read."""

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated | Refusal:
        """In the reader: write a file or a folder to `target` that `load` opens here.

        crossload keeps the copy only if a new process loads it and it matches the reference.
        """
        raise NotImplementedError

    @classmethod
    def defines(cls, method: str) -> bool:
        """Whether the class has its own version of a method."""
        return getattr(cls, method) is not getattr(UserFile, method)
