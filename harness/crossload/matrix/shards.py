"""Split cells over machines, so that each builds as few environments as it can.

A cell needs its reader's environment, and its writer's unless that is a golden one. The cells that
need the same environments stay together; the split depends on nothing but the cells.
"""

import math
from collections import defaultdict

from crossload.errors import BadInput
from crossload.matrix.plan import Cell

_Needs = frozenset[str]
#: How far above an even share a shard may go to spare a build.
_SLACK = 1.5


def take(cells: list[Cell], index: int, count: int) -> list[Cell]:
    if count > len(cells):
        raise BadInput(
            f"--shard {index}/{count}: there are only {len(cells)} cells to split.",
            f"Use fewer shards; `crossload list --shards {count}` gives as many as make sense.",
        )
    return split(cells, count)[index - 1]


def as_jobs(cells: list[Cell], most: int) -> list[dict[str, str | int]]:
    """For a CI matrix. More shards than sets of environments would only repeat builds."""
    count = min(most, len({frozenset(cell.environments) for cell in cells}))
    return [
        {
            "index": index,
            "shard": f"{index}/{count}",
            "cells": len(part),
            "environments": " ".join(sorted({name for cell in part for name in cell.environments})),
        }
        for index, part in enumerate(split(cells, count), 1)
    ]


def split(cells: list[Cell], count: int) -> list[list[Cell]]:
    blocks: dict[_Needs, list[Cell]] = defaultdict(list)
    for cell in cells:
        blocks[frozenset(cell.environments)].append(cell)
    parts = list(blocks.items())
    while len(parts) < min(count, len(cells)):  # too few blocks to go round: halve the largest
        needs, largest = parts.pop(max(range(len(parts)), key=lambda i: len(parts[i][1])))
        half = len(largest) // 2
        parts += [(needs, largest[:half]), (needs, largest[half:])]
    limit = max(math.ceil(len(cells) / count * _SLACK), *(len(part) for _, part in parts))
    owners = _improve(parts, _deal(parts, count, limit), count, limit)
    shard_of = {
        cell.id: owner for owner, (_, part) in zip(owners, parts, strict=True) for cell in part
    }
    return [[cell for cell in cells if shard_of[cell.id] == shard] for shard in range(count)]


def _deal(parts: list[tuple[_Needs, list[Cell]]], count: int, limit: int) -> list[int]:
    """Give each block to the shard that must build the least for it, and leave none empty."""
    owners = [0] * len(parts)
    built: list[set[str]] = [set() for _ in range(count)]
    loads = [0] * count
    order = sorted(range(len(parts)), key=lambda i: (-len(parts[i][0]), sorted(parts[i][0])))
    for dealt, index in enumerate(order):
        needs, cells = parts[index]
        empty = [shard for shard in range(count) if not loads[shard]]
        options = empty if len(empty) >= len(parts) - dealt else range(count)
        owner = owners[index] = min(
            options, key=lambda s: (loads[s] + len(cells) > limit, len(needs - built[s]), loads[s])
        )
        built[owner] |= needs
        loads[owner] += len(cells)
    return owners


def _improve(
    parts: list[tuple[_Needs, list[Cell]]], owners: list[int], count: int, limit: int
) -> list[int]:
    """Move single blocks for as long as that spares a build or evens the load."""

    def cost(option: list[int]) -> tuple[int, ...]:
        built: list[set[str]] = [set() for _ in range(count)]
        loads = [0] * count
        for owner, (needs, cells) in zip(option, parts, strict=True):
            built[owner] |= needs
            loads[owner] += len(cells)
        builds = list(map(len, built))
        excess = sum(max(0, load - limit) for load in loads)
        return loads.count(0), excess, sum(builds), max(builds), sum(load * load for load in loads)

    best = cost(owners)
    while True:
        before = best
        for index in range(len(parts)):
            for shard in range(count):
                option = [*owners[:index], shard, *owners[index + 1 :]]
                if (found := cost(option)) < best:
                    owners, best = option, found
        if best == before:
            return owners
