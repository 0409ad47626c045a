"""The user's file behind a case of `check` or `migrate`, with the options that were given."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Any, Mapping

from crossload.portable import user_code
from crossload.portable.case import Case
from crossload.portable.contents import Contents
from crossload.portable.errors import CaseError
from crossload.portable.formats import containers
from crossload.portable.formats.saved import open_saved
from crossload.portable.gaps import report_gap
from crossload.portable.protocol import NO_REFERENCE, FileCase, Gap
from crossload.portable.rows import Rows
from crossload.portable.side_files import side_paths

#: A field of every model, so that a file with no readable weight or setting is still loaded.
_LOADED = "(loaded)"


class UserFile:
    def __init__(self, file: FileCase) -> None:
        """Put the user's own code in place."""
        self.file = file
        self.path = Path(file.source)
        #: `--inputs`. A case that uses them raises `UnsuitableRows` if they do not fit.
        self.rows = Rows(Path(file.inputs)) if file.inputs else None
        self.moved_classes: list[type] = []
        sys.path[:] = [*file.first_paths, *sys.path, *file.paths]
        if file.first_paths or file.paths or file.script:
            sys.dont_write_bytecode = True  # those folders are the user's
        for gap in file.gaps:
            report_gap(gap.what, gap.reason, gap.kind)
        if file.withheld:
            user_code.report_reads_of(file.withheld)
        if file.script:
            user_code.Script(Path(file.script), file.main_names).run_as_main()

    def attach_to(self, case: Case) -> None:
        case.user_file, case.given_rows = self, self.rows
        case.remembered = {"class": self.file.class_name, **self.file.settings}
        case.declared_changes = self.file.changes
        case.compares_movement = False  # without the model's own data, chance decides it
        if self.file.suffix is not None:
            case.suffix = self.file.suffix

    def alias_moved_names(self) -> None:
        """Make the old names of `--rename` work: for `migrate`, and after a copy has loaded."""
        found = user_code.alias(self.file.moved)
        self.moved_classes = [item for item in found if isinstance(item, type)]

    def given_class(self, method: str, description: str) -> Any:
        """Return the class that `--class` names, which must have this method, or None."""
        given = user_code.look_up(self.file.model_class) if self.file.model_class else None
        if given is not None and not hasattr(given, method):
            raise CaseError(f"--class {self.file.model_class} is not {description}")
        return given

    def copy_side_files(self, source: Path, target: Path) -> None:
        """Copy those of one file of the model to where another file of it has them."""
        for pair in zip(*(side_paths(path, self.file.side_files) for path in (source, target))):
            shutil.copyfile(*pair)

    def copy_to(self, target: Path) -> Path:
        """Copy the file as its library wrote it."""
        self.copy_side_files(self.path, target)
        if not self.file.is_own_format:
            containers.write_clean_copy(self.file.source, target)
        elif self.file.members:
            target.mkdir()
            for name in self.file.members:
                shutil.copyfile(self.path / name, target / name)
        else:
            (shutil.copytree if self.path.is_dir() else shutil.copyfile)(self.path, target)
        return target


class ContentsCase(Case):
    """Describes a file by what its adapter reads from it, and a model by the same names."""

    def __init__(self, adapter: Case) -> None:
        self._adapter = adapter
        self.user_file, self.remembered = adapter.user_file, adapter.remembered
        self.suffix = adapter.suffix

    def load_original(self, path: Path) -> Contents:
        with open_saved(path) as file:
            contents = self._adapter.stored_contents(file)
        is_whole = not self.model_paths(contents)
        if not is_whole:
            report_gap("outputs", NO_REFERENCE)
        for what, reason in contents.unread.items():  # data has no outputs to vouch for them
            report_gap(what, reason, Gap.NO_EVIDENCE if is_whole else Gap.LEFT_OUT)
        return contents

    def model_paths(self, model: Any) -> list[str]:
        return [] if self.user_file and self.user_file.file.is_own_reference else [""]

    def remember(self, model: Contents) -> Mapping[str, Any]:
        return {"fields": list(model.fields), "tensors": list(model.tensors)}

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return self._contents(model).tensors

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {**self._contents(model).fields, _LOADED: True}

    def try_calling(self, model: Any) -> None:
        self._adapter.try_calling(model)

    def _contents(self, model: Any) -> Contents:
        if isinstance(model, Contents):
            return model
        names = (dict.fromkeys(self.remembered[part]) for part in ("fields", "tensors"))
        return self._adapter.loaded_contents(model, Contents(next(names), next(names)))
