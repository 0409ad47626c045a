"""What the `golden-writers` setting leaves out of a label, and whether another label loads it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from crossload.matrix.patterns import GOLDEN_PREFIX, matches
from crossload.matrix.plan import Plan, Selection
from crossload.storage import display

_MAX_NAMES = 16


def left_out_notes(plan: Plan, selection: Selection) -> list[str]:
    """One line for each label. It names no reader, so the parts of a run all give the same line."""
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


def unused_patterns(plan: Plan) -> Iterator[str]:
    """A typing mistake in one would quietly drop a folder from its label."""
    for label, patterns in plan.matrix.golden_writers.items():
        for pattern in patterns:
            if not any(matches(f.name, [pattern.removeprefix("!")]) for f in plan.golden.values()):
                yield (
                    f"{display(plan.matrix.path)}: {pattern!r} in golden-writers.{label} matches "
                    "no folder of golden models. Correct or remove it."
                )
