"""Merge the results of a run's shards, and refuse shards of different runs."""

from pathlib import Path

from msgspec.structs import replace

from crossload.errors import BadInput
from crossload.results import EnvironmentResult, FilesRun, Results, read_results
from crossload.storage import display
from crossload.verdicts.skips import merge_untried, never_run


def merge_files(paths: list[Path]) -> Results:
    parts = [(display(path), read_results(path)) for path in paths]
    first_name, first = parts[0]
    for name, part in parts[1:]:
        if (part.crossload, part.plan) != (first.crossload, first.plan):
            raise _mismatch(name, first_name, "another matrix, other cases or another crossload")
    _check_shards(parts)

    owners: dict[str, str] = {}
    environments: dict[str, tuple[str, EnvironmentResult]] = {}
    for name, part in parts:
        for cell in part.cells:
            if cell.id in owners:
                raise BadInput(
                    f"{name}: repeats {cell.id}, which is also in {owners[cell.id]}.",
                    "Give each part of one run, once.",
                )
            owners[cell.id] = name
        for key, environment in part.environments.items():
            other_name, other = environments.setdefault(key, (name, environment))
            if environment.missing:
                environments[key] = name, environment
            elif not other.missing and other.packages != environment.packages:
                raise _mismatch(name, other_name, f"other packages in {key}")
    cells = sorted((cell for _, part in parts for cell in part.cells), key=first.position_of)
    untried = merge_untried((part.untried for _, part in parts), cells)
    # Whether a case never ran is decided again for the whole run.
    findings = [
        text for _, part in parts for text in part.findings if text not in never_run(part.untried)
    ]
    return Results(
        files=_run_of_all([part.files for _, part in parts if part.files]),
        crossload=first.crossload,
        plan=first.plan,
        order=first.order,
        environments={key: environment for key, (_, environment) in environments.items()},
        findings=[*dict.fromkeys(findings), *never_run(untried)],
        notes=list(dict.fromkeys(note for _, part in parts for note in part.notes)),
        untried=untried,
        ignored=list({one.path: one for _, part in parts for one in part.ignored}.values()),
        require_interpreters=any(part.require_interpreters for _, part in parts),
        seconds=round(sum(part.seconds for _, part in parts), 2),
        cells=cells,
    )


def _run_of_all(runs: list[FilesRun]) -> FilesRun | None:
    """The command without its shard, and one that repairs the files of every shard."""
    if len(runs) < 2:
        return next(iter(runs), None)
    repairs = [run.repair.partition(" -o ") for run in runs if run.repair]
    paths = [start.removeprefix("crossload migrate") for start, _, _ in repairs]
    # A shard with very many gives the paths of the whole run, which may be none.
    files = "".join(dict.fromkeys(paths)) if all(paths) else ""
    return replace(
        runs[0],
        command=runs[0].command.partition(" --shard ")[0],
        readers=list(dict.fromkeys(line for run in runs for line in run.readers)),
        repair=f"crossload migrate{files} -o {repairs[0][2]}" if repairs else "",
    )


def _check_shards(parts: list[tuple[str, Results]]) -> None:
    first_name, first = parts[0]
    seen: dict[int, str] = {}
    for name, part in parts:
        splits = [(s.count, s.selection) if s else None for s in (part.shard, first.shard)]
        if splits[0] != splits[1]:
            raise _mismatch(name, first_name, "another selection or another number of shards")
        if part.shard and part.shard.index in seen:
            raise BadInput(
                f"{name}: repeats shard {part.shard}, which is also in {seen[part.shard.index]}.",
                "Give each shard once.",
            )
        if part.shard:
            seen[part.shard.index] = name
    if first.shard:
        count = first.shard.count
        if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
            raise BadInput(
                f"{', '.join(seen.values())}: shard {', '.join(missing)} is missing.",
                f"Give all {count} results files. Check that the shard's job finished.",
            )


def _mismatch(name: str, other: str, what: str) -> BadInput:
    return BadInput(
        f"{name}: does not match {other}: it was made with {what}.",
        "Run every part from the same commit, with the same options.",
    )
