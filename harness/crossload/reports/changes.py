"""What got better, what got worse and which packages moved, against an earlier run."""

from collections.abc import Iterator

import msgspec

from crossload.reports.summary import count
from crossload.results import VERDICTS, Results, version_changes


class VerdictChange(msgspec.Struct):
    id: str
    before: str
    after: str
    summary: str


class Changes(msgspec.Struct):
    worse: list[VerdictChange]
    better: list[VerdictChange]
    #: The same verdict, for another cause.
    other_cause: list[VerdictChange]
    moved: dict[str, list[str]]
    added: int
    removed: int

    def sections(self) -> Iterator[tuple[str, list[str]]]:
        groups = {
            "worse": self.worse,
            "better": self.better,
            "with another cause": self.other_cause,
        }
        for title, changes in groups.items():
            if changes:
                lines = [f"{c.id}: {c.before} -> {c.after}: {c.summary}" for c in changes]
                yield f"{count(len(changes), 'cell')} {title}", lines
        if self.moved:
            yield (
                "Packages that moved",
                [f"{name}: {', '.join(m)}" for name, m in self.moved.items()],
            )

    @property
    def headline(self) -> str:
        return (
            f"Against the earlier run: {len(self.worse)} worse, {len(self.better)} better, "
            f"{self.added} new, {self.removed} gone"
        )


def changes_since(old: Results, new: Results) -> Changes:
    # Whether a fallback runs depends on its native cell, so only that one is compared.
    before, after = ({c.id: c for c in side.cells if not c.is_fallback} for side in (old, new))
    changes = Changes(
        [], [], [], {}, len(after.keys() - before.keys()), len(before.keys() - after.keys())
    )
    # A cell that is no longer judged has lost its check, which is worse than any verdict.
    order = ("error", "skipped", *VERDICTS[:-1], "unverified", "exact")
    rank = {verdict: place for place, verdict in enumerate(order)}
    for cell in after.values():
        was = before.get(cell.id)
        if was and (was.verdict, was.cause) != (cell.verdict, cell.cause):
            step = rank[cell.verdict] - rank[was.verdict]
            group = (
                changes.worse if step < 0 else changes.better if step > 0 else changes.other_cause
            )
            group.append(VerdictChange(cell.id, was.verdict, cell.verdict, cell.summary))
    for name, now in new.environments.items():
        if (then := old.environments.get(name)) and then.python and now.python:
            moved = [f"{p} {a} -> {b}" for p, (a, b) in version_changes(then, now).items()]
            if moved:
                changes.moved[name] = moved
    return changes
