"""The `migrate` commands that advice prints. All of them can be run, one after another."""

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.settings import URL
from crossload.redaction import without_url_secrets
from crossload.results import CellResult
from crossload.storage import display
from crossload.storage.writing import numbered

#: For more files than this, the command has the paths that `check` was given.
_MOST_NAMED = 30


class MigrateCommands:
    def __init__(self, options: Sequence[str] = (), root: Path | None = None) -> None:
        """`options` chose the reader, the writer, the code and the rows. Names start at `root`."""
        self._root = root
        self._options = [without_url_secrets(option) for option in options]
        self._has_hidden_parts = self._options != list(options)
        self._taken: set[str] = set()
        self._is_used = False

    @property
    def notes(self) -> list[str]:
        if self._has_hidden_parts and self._is_used:
            return ["In the commands above, put the rest of your URL back in place of ***."]
        return []

    def for_model(self, model: UserModel) -> str:
        """Each call gives an output folder in which the copy meets no file and no other copy."""
        whole = model.archive or model
        shown = Path(display(whole.path))
        is_far = shown.is_absolute() or URL.match(display(whole.path))
        below = Path(whole.name).parent if is_far else shown.parent
        identities = (model.identity, *model.identity.formats.values())
        names = {Path(model.copy_name_for(identity)).name for identity in identities}
        names = {shown.name} if model.archive else names
        if self._root and whole.path.is_relative_to(self._root):  # the copy keeps its folders
            below, names = Path(), {str(Path(whole.name).with_name(name)) for name in names}
        folders = (top / below for top in numbered(Path("migrated")))
        folder = next(f for f in folders if all(self._is_free(f / name) for name in names))
        self._taken.update(str(folder / name).casefold() for name in names)
        return self._command([display(whole.path)], folder)

    def for_all(self, results: Iterable[CellResult], given: Sequence[str]) -> str:
        """One command for the files that `migrate` can repair, or may once it has their writer."""
        found: dict[str, None] = {}
        for one in results:
            may_repair = one.status == "broken" and one.may_be_repairable
            if one.status == "repairable" or may_repair:
                found[one.path.removesuffix(one.member).removesuffix("/")] = None
            if len(found) > _MOST_NAMED:
                break
        folder = next(top for top in numbered(Path("migrated")) if not os.path.lexists(top))
        return self._command(given if len(found) > _MOST_NAMED else found, folder) if found else ""

    def _command(self, paths: Iterable[str], folder: Path) -> str:
        self._is_used = True
        files = (f"./{path}" if path.startswith("-") else path for path in paths)
        return shlex.join(["crossload", "migrate", *files, "-o", str(folder), *self._options])

    def _is_free(self, target: Path) -> bool:
        is_promised = any(str(path).casefold() in self._taken for path in (target, *target.parents))
        return not (
            is_promised or os.path.lexists(target) or any(map(Path.is_file, target.parents))
        )
