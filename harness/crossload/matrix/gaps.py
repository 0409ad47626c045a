"""What a plan leaves out: all that no selection reaches, and a label's golden models."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from crossload.matrix.patterns import GOLDEN_PREFIX, matches
from crossload.matrix.plan import Plan, Selection
from crossload.storage import display

_MAX_NAMES = 16


def gaps_in(plan: Plan) -> Iterator[str]:
    matrix, where = plan.matrix, display(plan.matrix.path)
    planned = {(cell.case.name, cell.writer) for cell in plan.all_cells}
    names, in_use = {case.name for case in plan.cases}, {name for name, _ in planned}
    for case in plan.cases:
        if case.name not in in_use and (case.variant or not case.discover):
            yield (
                f"{case.where}: no environment runs the case {case.name}. "
                f"Add it to an environment's `cases` in {where}, or remove it."
            )
    yield from plan.discovery_findings
    yield from _idle_environments(plan)
    root = matrix.golden_folder
    if not plan.golden and (matrix.golden_models is not None or root.is_symlink()):
        problem = "has no golden models" if root.is_dir() else "is not a folder"
        yield (
            f"{display(root)}: {problem}. Correct `golden-models` in {where}, which is relative "
            "to that file, or save some with `crossload golden add ENV`."
        )
    for label, patterns in matrix.golden_writers.items():  # a typo would drop a folder unseen
        for pattern in patterns:
            if not any(matches(f.name, [pattern.removeprefix("!")]) for f in plan.golden.values()):
                yield (
                    f"{where}: {pattern!r} in golden-writers.{label} matches "
                    "no folder of golden models. Correct or remove it."
                )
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


def left_out_notes(plan: Plan, selection: Selection) -> list[str]:
    """What `golden-writers` leaves out of each label, and whether another label loads it.

    A line names no reader, so the parts of a run all give the same one.
    """
    choosing = [name for name in plan.labels_in(selection) if name in plan.matrix.golden_writers]
    if not choosing:
        return []
    # For each golden writer and label: the cases that the label's readers could load from it.
    loadable: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    labels_of = {e.name: plan.matrix.labels_of(e) for e in plan.matrix.environments}
    for cell in plan.all_cells:
        for label in labels_of[cell.reader] if cell.is_golden else ():
            loadable[cell.writer][label].add(cell.case.name)
    loaded = {
        writer: {label: c for label, c in cases.items() if writer in plan.golden_writers(label)}
        for writer, cases in loadable.items()
    }
    notes = []
    for label in choosing:
        left_out = [w for w in plan.golden if label in loadable[w] and label not in loaded[w]]
        # The label that has most of them is named first, which keeps the line short.
        ranks = Counter(other for writer in left_out for other in sorted(loaded[writer]))
        groups: dict[str, list[str]] = defaultdict(list)
        for writer in left_out:
            others = {o: loaded[writer][o] for o, _ in ranks.most_common() if o in loaded[writer]}
            where = _where_loaded(loadable[writer][label], others)
            groups[where].append(writer.removeprefix(GOLDEN_PREFIX))
        if groups:
            listed = "; ".join(f"{_listed(names)} ({where})" for where, names in groups.items())
            notes.append(f"Golden models that the label {label} leaves out: {listed}.")
    return notes


def _listed(names: list[str]) -> str:
    if len(names) <= _MAX_NAMES:
        return ", ".join(names)
    return f"{len(names)} folders between {names[0]} and {names[-1]}"


def _where_loaded(cases: set[str], by_label: dict[str, set[str]]) -> str:
    if whole := [label for label, loaded in by_label.items() if cases <= loaded]:
        return f"loaded by -m {whole[0]}"
    if partial := [label for label, loaded in by_label.items() if cases & loaded]:
        return "loaded in part by " + " and ".join(f"-m {label}" for label in partial)
    return "no label loads them"
