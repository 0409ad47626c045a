"""One `crossload run` for several readers, so that tox costs no more than the command line.

With a run each, every reader would plan the matrix again, and leave cores idle while its libraries
are imported.
"""

import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec

from crossload.errors import ExitStatus
from crossload.results import Results, read_results


class SharedRun:
    def __init__(self, readers: list[str]) -> None:
        self.readers = readers
        self._lock = threading.Lock()  # under `tox -p`, the readers arrive together
        self._has_started = False
        self._results: Results | None = None
        self.exit_status: int = ExitStatus.COULD_NOT_FINISH

    def part_of(self, reader: str, file: Path, run: Callable[[], int]) -> Results | None:
        """The first reader to ask calls `run`, which writes `file`. None if that did not finish."""
        with self._lock:
            if not self._has_started:
                self._has_started = True
                file.unlink(missing_ok=True)
                self.exit_status = run() or self.exit_status
                self._results = read_results(file) if file.exists() else None
        if self._results is None:
            return None
        # A reader that `tox -- -e NAME` adds has no tox environment, and must not drop out.
        others = set(self.readers) - {reader}
        cells = [
            cell
            for cell in self._results.cells
            if cell.reader == reader or (reader == self.readers[0] and cell.reader not in others)
        ]
        seconds = self._results.seconds / len(self.readers)  # `grid` adds them up
        return msgspec.structs.replace(self._results, cells=cells, seconds=seconds)


def totals(part: Results) -> str:
    counts = Counter(cell.verdict for cell in part.cells if not cell.is_fallback)
    findings = len(part.findings) + sum(bool(cell.finding) for cell in part.cells)
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    return f"{verdicts}; findings: {findings or 'none'}"
