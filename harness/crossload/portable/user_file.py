"""The user's file behind a case of `check` or `migrate`, with the options that were given."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossload.portable import user_code
from crossload.portable.errors import CaseError
from crossload.portable.formats import containers
from crossload.portable.protocol import FileCase
from crossload.portable.rows import Rows

if TYPE_CHECKING:
    from crossload.portable.case import Case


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
        if file.script:
            user_code.Script(Path(file.script), file.main_names).run_as_main()

    def attach_to(self, case: Case) -> None:
        case.user_file = self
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

    def copy_to(self, target: Path) -> Path:
        """Copy the file as its library wrote it."""
        if not self.file.is_own_format:
            containers.write_clean_copy(self.file.source, target)
        elif self.file.members:
            target.mkdir()
            for name in self.file.members:
                shutil.copyfile(self.path / name, target / name)
        else:
            (shutil.copytree if self.path.is_dir() else shutil.copyfile)(self.path, target)
        return target
