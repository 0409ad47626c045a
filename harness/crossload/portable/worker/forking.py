"""Making a warm worker cheap to fork."""

from __future__ import annotations

import contextlib
import gc
import sys

_HUGE_PAGE = 2 << 20
_MADV_COLLAPSE = 25


def prepare_to_fork() -> None:
    gc.freeze()  # else the first collection in each child copies every page
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            _move_to_huge_pages()


def _move_to_huge_pages() -> None:
    """A fork copies, and an exit frees, one entry for each page: torch's heap has 100,000 of them.

    Linux before 6.1 declines, which costs only time.
    """
    import ctypes

    advise = ctypes.CDLL(None).madvise
    advise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    with open("/proc/self/maps", "rb") as maps:
        regions = [line.split() for line in maps]
    for span, access, _, _, _, *name in regions:
        if access == b"rw-p" and name in ([], [b"[heap]"]):
            start, end = (int(address, 16) for address in span.split(b"-"))
            for page in range(start + -start % _HUGE_PAGE, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                advise(page, _HUGE_PAGE, _MADV_COLLAPSE)
