"""The `migrate` commands that advice prints. All of them can be run, one after another."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from crossload.commands.user_files.models import UserModel
from crossload.redaction import without_url_secrets
from crossload.storage import display
from crossload.storage.writing import numbered


class MigrateCommands:
    def __init__(self, options: Sequence[str] = ()) -> None:
        """`options` are those that chose the reader, the writer, the code and the rows."""
        self._options = [without_url_secrets(option) for option in options]
        self._has_hidden_parts = self._options != list(options)
        self._taken: set[str] = set()

    @property
    def notes(self) -> list[str]:
        if self._has_hidden_parts and self._taken:
            return ["In the commands above, put the rest of your URL back in place of ***."]
        return []

    def for_model(self, model: UserModel) -> str:
        """Each call gives an output folder in which the copy meets no file and no other copy."""
        whole = model.archive or model
        shown = Path(display(whole.path))
        below = Path(whole.name).parent if shown.is_absolute() else shown.parent
        identities = (model.identity, *model.identity.formats.values())
        names = {Path(model.copy_name_for(identity)).name for identity in identities}
        names = {shown.name} if model.archive else names
        folders = (top / below for top in numbered(Path("migrated")))
        folder = next(f for f in folders if all(self._is_free(f / name) for name in names))
        self._taken.update(str(folder / name).casefold() for name in names)
        file = f"./{shown}" if str(shown).startswith("-") else str(shown)
        return shlex.join(["crossload", "migrate", file, "-o", str(folder), *self._options])

    def _is_free(self, target: Path) -> bool:
        is_promised = any(str(path).casefold() in self._taken for path in (target, *target.parents))
        return not (
            is_promised or os.path.lexists(target) or any(map(Path.is_file, target.parents))
        )
