"""Load a file against both ends of what was guessed about its writer, and say what is known."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.ranges import PYTHON, Written, minor
from crossload.commands.user_files.references import (
    Range,
    Reference,
    References,
    how_to_name_the_writer,
)
from crossload.matrix.plan import Cell
from crossload.portable.steps import release_of
from crossload.results import CellResult, Unchecked, WriterVersion
from crossload.running.saving import SavedModel
from crossload.verdicts.evidence import LEFT_OUT
from crossload.verdicts.ranges import across, depends_on_writer

NOT_RECORDED = "its record was made with other options"
_WITH_WRITER = (
    "Compare it with its writer: give --no-records, and --writer-path DIR if your code has "
    "changed. `crossload record --force` then takes the new answers."
)


class Load(NamedTuple):
    """A file or its copy, to be loaded in the reader."""

    model: UserModel
    reference: Reference
    saved: SavedModel
    #: Gives what takes the place of `saved` for another reference.
    beside: Callable[[SavedModel], SavedModel] = lambda reference: reference


def settle_guesses(
    references: References, loads: Mapping[Cell, Load], results: Mapping[Cell, CellResult]
) -> dict[Cell, CellResult]:
    """`results` are those against each file's first reference."""
    guessed = {
        cell: load
        for cell, load in loads.items()
        if load.reference.guessed and depends_on_writer(results[cell])
    }
    ranges = references.ranges({load.model: load.reference for load in guessed.values()})
    others = {
        (cell, end.writer): Cell(cell.case, end.writer, cell.reader, cell.loader)
        for cell, load in guessed.items()
        for end in ranges[load.model].ends
        if end.writer != cell.writer
    }
    saved = {
        others[cell, writer]: load.beside(saved)
        for cell, load in guessed.items()
        for writer, saved in dict(ranges[load.model].ends).items()
        if writer != cell.writer
    }
    loaded = references.session.load(saved, "comparing with both ends")
    settled = {}
    for cell, load in loads.items():
        reference, found = load.reference, ranges[load.model] if cell in guessed else Range()
        ends, result = [Written(cell.writer, load.saved), *found.ends], results[cell]
        by_versions = {
            _named(reference.guessed, end): loaded.get(others.get((cell, end.writer), cell), result)
            for end in ends
        }
        agree = len({one.verdict == "wrong" for one in by_versions.values()}) == 1
        if cell in guessed:
            result = across(by_versions, reference.guessed, found.problem)
        guesses = [_guess(name, ends, bool(found.ends), agree) for name in reference.guessed]
        result.writer_versions = [*reference.known, *guesses]
        has_pins = "--from-requirements" in load.model.supplied.flags and not load.model.record
        if guesses or has_pins:
            unused = references.plans[load.model].pinned.unused
            result.unchecked = [*result.unchecked, *(Unchecked("pins", why) for why in unused)]
        settled[cell] = result
    return settled


def _named(guessed: Sequence[str], end: Written) -> str:
    return ", ".join(f"{name} {end.saved.versions.get(name)}" for name in guessed)


def _guess(name: str, ends: list[Written], has_both: bool, agree: bool) -> WriterVersion:
    found = {end.saved.versions[name] for end in ends if name in end.saved.versions}
    minors = set(map(minor, found))
    versions = sorted(minors if len(minors) > 1 or name == PYTHON else found, key=release_of)
    if len(versions) == 1:
        source = "guessed; no other release reads it" if has_both else "guessed"
        return WriterVersion(name, ends[0].saved.versions[name], source)
    source = "guessed; both agree" if agree else "guessed; they differ"
    return WriterVersion(name, f"{versions[0]} to {versions[-1]}", source)


def what_would_settle(result: CellResult, flags: Collection[str]) -> str:
    """For a file that has a reference, and is `unverified`."""
    what, _, reason = result.summary.partition("not verified (")[2].partition("): ")
    if reason == NOT_RECORDED:
        return "Record it again with the packages and the code that saved it, or give --no-records."
    if what == LEFT_OUT:
        return _WITH_WRITER if "--inputs" in flags else "Give the recorded rows with --inputs FILE."
    if what == "its writer":
        return how_to_name_the_writer(flags)
    if option := re.search(r"give (--\S+( [A-Z_]\w*)?)$", reason):
        return f"Give {option[1].replace('--call', '--call EXPRESSION')}."
    if "--inputs" not in flags and re.search("input|rows", reason):
        return "Give rows that suit the model with --inputs FILE."
    if "--call" not in flags and re.search("input|rows|call", reason):
        return "Say how to call it with --call EXPRESSION, which may use `model` and `rows`."
    return "Write a case that calls the model, and compare it with `crossload run`."
