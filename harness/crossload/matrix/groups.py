"""Named lists of environments or cases, which a pattern can refer to as `$name`."""

import re

from crossload.errors import suggest
from crossload.matrix.toml_tables import Table

_REFERENCE = re.compile(r"\$(\w*)")


class Groups:
    def __init__(self, document: Table) -> None:
        found = document.get("groups", dict, 'a table such as { old = ["v1.*", "v2.0"] }')
        table = Table(found or {}, f"{document.where}, groups")
        self._members: dict[str, str] = {}
        for name in table.values:
            if not re.fullmatch(r"\w+", name):
                raise table.error(f"{name!r} cannot name a group", "Use letters, digits and _.")
            members = table.texts(name)
            if not members or any("/" in member or "!" in member[:1] for member in members):
                raise table.wrong_value(name, "a list of names or patterns, with no / or !")
            self._members[name] = self.spell_out(f"{{{','.join(members)}}}", table)[1:-1]

    def spell_out(self, pattern: str, where: Table) -> str:
        def members_of(reference: re.Match[str]) -> str:
            if reference[1] not in self._members:
                raise where.error(
                    f"{reference[0]} is not a group that is defined above it",
                    suggest(reference[1], self._members),
                )
            before, after = pattern[: reference.start()], pattern[reference.end() :]
            is_one_choice = before.rstrip().endswith(("{", ",")) and after.startswith((",", "}"))
            members = self._members[reference[1]]
            return members if is_one_choice else f"{{{members}}}"

        return _REFERENCE.sub(members_of, pattern)
