"""Cases and golden models that no selection can reach, as the plan alone shows."""

from collections.abc import Iterator

from crossload.matrix.golden_choice import unused_patterns
from crossload.matrix.plan import Plan
from crossload.storage import display


def gaps_in(plan: Plan) -> Iterator[str]:
    matrix, where = plan.matrix, display(plan.matrix.path)
    planned = {(cell.case.name, cell.writer) for cell in plan.all_cells}
    names, in_use = {case.name for case in plan.cases}, {name for name, _ in planned}
    for case in plan.cases:
        if case.name not in in_use:
            yield (
                f"{case.where}: no environment runs the case {case.name}. "
                f"Add it to an environment's `cases` in {where}, or remove it."
            )
    yield from _idle_environments(plan)
    root = matrix.golden_folder
    if not plan.golden and (matrix.golden_models is not None or root.is_symlink()):
        problem = "has no golden models" if root.is_dir() else "is not a folder"
        yield (
            f"{display(root)}: {problem}. Correct `golden-models` in {where}, which is relative "
            "to that file, or save some with `crossload golden add ENV`."
        )
    yield from unused_patterns(plan)
    left_out = planned - {(cell.case.name, cell.writer) for cell in plan.labelled_cells}
    for writer, folder in plan.golden.items():
        models = folder.manifest.cases
        if orphans := [name for name in models if name not in names]:
            yield (
                f"{display(folder.path)}: NOT LOADED, as no case has their name: "
                f"{', '.join(orphans)}. Run `crossload golden rename {orphans[0]} NEW_NAME`, "
                f"or retire them with `crossload golden remove {orphans[0]}`."
            )
        if unread := [name for name in models if name in in_use and (name, writer) not in planned]:
            yield (
                f"{display(folder.path)}: NOT LOADED, as no reader takes part in their case: "
                f"{', '.join(unread)}. Add it to a later environment's `cases` in {where}, or run "
                f"`crossload golden remove {unread[0]} --from {folder.name}`."
            )
        if unchosen := [name for name in models if (name, writer) in left_out]:
            yield (
                f"{display(folder.path)}: NOT LOADED, as `golden-writers` leaves them out of every "
                f"label that could read them: {', '.join(unchosen)}. Add {folder.name!r} to one of "
                f"those labels in {where}, or run "
                f"`crossload golden remove {unchosen[0]} --from {folder.name}`."
            )
        for path in sorted(folder.path.glob("[!.]*/")):
            if path.name not in models and any(file.is_file() for file in path.rglob("*")):
                yield (
                    f"{display(path)}: NOT LOADED, as the manifest does not list it. "
                    "Restore the manifest from version control, or move the folder away."
                )


def _idle_environments(plan: Plan) -> Iterator[str]:
    """One with a single role has no cell of its own, so it could drop out unseen."""
    matrix = plan.matrix
    one_sided = [e for e in matrix.environments if not (e.is_writer and e.is_reader)]
    pairs = {(cell.writer, cell.reader) for cell in plan.all_cells} if one_sided else set()
    labels = {e.name: set(matrix.labels_of(e)) for e in matrix.environments}
    in_use = {
        name
        for writer, reader in pairs
        if writer in plan.golden or labels[writer] & labels[reader] or not labels[reader]
        for name in (writer, reader)
    }
    for environment in one_sided:
        if environment.name not in in_use:
            problem, other = (
                ("no reader loads what it writes", "a reader below")
                if environment.is_writer
                else ("it has nothing to load", "a writer above")
            )
            yield (
                f"{display(matrix.path)}: {environment.name} is in no cell, as {problem}. "
                f"List {other} it that shares a label and a case with it, or change its `role`."
            )
