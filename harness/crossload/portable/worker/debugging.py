"""`crossload debug`: a journal that opens the debugger where the job fails."""

from __future__ import annotations

import bdb
import os
import pdb
import sys
import traceback

from crossload.portable.worker.journal import Journal

#: The exit status of a job that the user ended, which says nothing of the model.
QUIT = 86


class DebuggingJournal(Journal):
    def failed(self, error: BaseException, *, case_at_fault: bool) -> None:
        if not _is_quit(error):
            traceback.print_exception(type(error), error, error.__traceback__)
            print(f"\nThe {self.stage} stage raised this. `c` or `q` leaves the debugger.")
            pdb.post_mortem(error.__traceback__)
        if _is_quit(error) or isinstance(error, KeyboardInterrupt):
            os._exit(QUIT)
        super().failed(error, case_at_fault=case_at_fault)

    def warn(self, category: str, message: str) -> None:
        if (self.stage, message) not in self._warned:
            print(f"{category}: {message}", file=sys.stderr)
        super().warn(category, message)


def _is_quit(error: BaseException) -> bool:
    """Newer Pythons leave a `breakpoint()` with SystemExit, and older ones with BdbQuit."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_exit = isinstance(error, SystemExit) and files[-1] == pdb.__file__
    return is_exit or isinstance(error, bdb.BdbQuit)
