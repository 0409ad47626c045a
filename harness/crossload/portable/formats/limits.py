"""Size limits, so that a small file cannot exhaust the machine."""

from __future__ import annotations

from crossload.portable.errors import OverLimit
from crossload.portable.formats.signatures import UNPACK

MAX_UNPACKED = 16 * 10**9
MAX_MEMBERS = 200_000
MAX_NESTING = 4
#: Above this size, a file may not unpack to more than `MAX_RATIO` times its packed size.
RATIO_FREE_SIZE = 256 * 10**6
MAX_RATIO = 100


def check_size(size: int, members: int = 1) -> None:
    if members > MAX_MEMBERS or size > MAX_UNPACKED:
        raise OverLimit(
            f"it unpacks past the limit of {MAX_UNPACKED // 10**9} GB or {MAX_MEMBERS} members",
            "Give one model at a time.",
        )


def check_ratio(size: int, packed_size: int) -> None:
    if size > max(RATIO_FREE_SIZE, MAX_RATIO * packed_size):
        raise OverLimit(f"it unpacks to over {MAX_RATIO} times its size, past the limit", UNPACK)
