"""The loaders of a run, with what each means, for the key of a report."""

from crossload.portable.protocol import NATIVE
from crossload.results import Results
from crossload.verdicts.advice import Loader, loader_named
from crossload.verdicts.explaining import Causes


def loaders_of(results: Results) -> dict[str, Loader]:
    """Return every loader that has a cell or was passed over, the preferred one first."""
    used = {
        name: cell.reader
        for cell in results.cells
        for name in (cell.loader, *cell.fallbacks_not_tried)
    }
    causes = Causes()
    described: dict[str, Loader] = {}
    for reader in dict.fromkeys(used.values()):
        if environment := results.environments.get(reader):
            described |= causes.loaders_in(environment)
    names = dict.fromkeys((NATIVE, *described, *used))
    return {name: loader_named(name, described) for name in names if name in used}
