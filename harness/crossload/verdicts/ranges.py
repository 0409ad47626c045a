"""One verdict from a file's results against several references, each a guess at its writer."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from crossload.results import CellResult, Unchecked

_WORKING = ("exact", "degraded")


def depends_on_writer(result: CellResult) -> bool:
    """A file that does not load fails whoever wrote it, and missing evidence stays missing."""
    return result.verdict in (*_WORKING, "wrong")


def across(
    results: Mapping[str, CellResult], names: Sequence[str], problem: str = ""
) -> CellResult:
    """`results` are by the guessed versions of their references, with the first guess first.

    `problem` says why the ends of the range are not among them.
    """
    by_verdict = {result.verdict: (text, result) for text, result in [*results.items()][::-1]}
    first = next(iter(results.values()))
    unknown = f"the file does not say which {' and '.join(names)} wrote it"
    if "error" in by_verdict or "crashed" in by_verdict:
        return (by_verdict.get("error") or by_verdict["crashed"])[1]
    if problem:
        return _unverified(first, f"{unknown}, and its range could not be tried ({problem})", "")
    if "wrong" in by_verdict and len(by_verdict) > 1:
        text, differing = by_verdict["wrong"]
        matching = next(text for text, result in results.items() if result.verdict != "wrong")
        return _unverified(differing, f"{unknown}, and it answers as it does with {matching}", text)
    return next(
        by_verdict[v][1] for v in ("unverified", "degraded", first.verdict) if v in by_verdict
    )


def _unverified(result: CellResult, reason: str, versions: str) -> CellResult:
    seen = f"if {versions} wrote it, {result.summary}" if versions else "it loads"
    return replace(
        result,
        verdict="unverified",
        summary=f"{seen}; not verified (its writer): {reason}",
        unchecked=[Unchecked("its writer", reason), *result.unchecked],
        cause=result.cause if versions else "",
        unverified=True,
    )
