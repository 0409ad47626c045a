"""Make the content of records: describe each model in its writer, and keep that small."""

import json
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from crossload.commands.records.columns import used_rows
from crossload.commands.records.evidence import ROWS_FILES
from crossload.commands.records.file import RecordedModel
from crossload.commands.records.sampling import TRIED_ROWS, count_rows, sample
from crossload.commands.user_files.batches import FOR_ANOTHER, Context, without_use
from crossload.commands.user_files.guesses import what_would_settle
from crossload.commands.user_files.models import UserModel, uses_rows
from crossload.commands.user_files.references import Reference
from crossload.portable.case import overrides
from crossload.portable.protocol import EXPORT_FOLDER, MODEL_FOLDER
from crossload.portable.rows import Rows
from crossload.portable.snapshot.old_formats import read_parts
from crossload.portable.snapshot.writer import SNAPSHOT_FILE, TENSORS_FILE
from crossload.running.saving import SavedModel
from crossload.storage import named_files_below
from crossload.verdicts.condensed import LEVELS, PARTS, condensed
from crossload.verdicts.evidence import missing_evidence
from crossload.verdicts.snapshots import Snapshot, read_snapshot

#: At first, a record gets a row for this many of its bytes, and an output a value for each byte.
_BYTES_A_ROW = 500
_FEWEST_ROWS, _FEWEST_VALUES = 2, 64
_PATH = re.compile(r"""(?<![\w.:/])(?:[A-Za-z]:\\|/)[^\s'"():,]*[/\\][^\s'"():,]*""")


class NotRecordable(Exception):
    def __init__(self, problem: str, next_step: str, *, is_bad_input: bool = False) -> None:
        super().__init__(problem)
        self.next_step, self.is_bad_input = next_step, is_bad_input


@dataclass
class Part:
    """One model's share of a record."""

    facts: RecordedModel
    files: dict[str, bytes]
    #: The names of the distributions whose versions matter to it.
    distributions: list[str] = field(default_factory=list)


class Describer:
    """Each round describes the models that do not fit yet on fewer rows."""

    def __init__(self, context: Context, models: list[UserModel], *, is_lenient: bool) -> None:
        """With `is_lenient`, a model is described even if a later check will lack evidence."""
        self._context, self._is_lenient = context, is_lenient
        self._offered = {model.name: model for model in models}
        self._models = {model.name: _for_a_record(model) for model in models}
        self._has_all_columns = set(self._models)
        self._shares: dict[str, int] = {}
        self._left_out: dict[str, list[str]] = {}

    def describe(self, sizes: Mapping[str, int]) -> dict[str, Part | NotRecordable]:
        """`sizes` has the bytes to aim at, by the model's name."""
        scratch = self._context.session.scratch
        for name in self._has_all_columns:
            self._keep_rows(name, sizes[name], TRIED_ROWS)
        found: dict[str, Part | NotRecordable] = dict(self._drop_unused_columns())
        for name, size in sizes.items():
            self._keep_rows(name, size, _FEWEST_ROWS)
        asked = [self._models[name] for name in sizes if name not in found]
        references = self._context.references_for(asked)
        for model, reference in references.items():
            self._models[model.name] = model
            try:
                found[model.name] = self._part(model, reference, sizes[model.name])
            except NotRecordable as error:
                found[model.name] = error
        for saved in (one.saved for one in references.values() if one.saved):
            if Path(saved.folder).is_relative_to(scratch):  # with a copy of the model
                shutil.rmtree(saved.folder, ignore_errors=True)
        self._context.references.forget()
        return found

    def _keep_rows(self, name: str, size: int, fewest: int) -> None:
        model, count = self._models[name], max(fewest, -(-size // _BYTES_A_ROW))
        given = model.supplied.inputs
        rows = given and sample(given, count, self._context.session.scratch)
        self._models[name] = model.with_rows(rows, most_values=max(_FEWEST_VALUES, size))

    def _drop_unused_columns(self) -> dict[str, NotRecordable]:
        context, failures = self._context, {}
        models = {name: self._models[name] for name in sorted(self._has_all_columns)}
        self._has_all_columns.clear()
        found = used_rows(context.session, context.reader.name, models.values())
        for name, used in found.items():
            if isinstance(used, str):
                failures[name] = _unreadable(models[name], used)
            else:
                self._models[name] = models[name].with_rows(used.path)
                self._left_out[name] = used.left_out
        return failures

    def _part(self, model: UserModel, reference: Reference, size: int) -> Part:
        if unfit := without_use(self._context, model, reference):
            raise NotRecordable(unfit.summary, unfit.next_step, is_bad_input=True)
        if reference.lacking or not reference.saved:
            raise _unreadable(model, reference.failure.partition(": ")[2])
        saved, offered = reference.saved, self._offered[model.name].supplied
        snapshot = read_snapshot(Path(saved.folder))
        if not self._is_lenient:
            self._require_evidence(model, snapshot, saved)
        share = self._shares.setdefault(model.name, size)  # fewer rows make no model smaller
        facts = RecordedModel(
            model.member,
            rows_digest=offered.rows_digest,
            calls=list(model.supplied.calls),
            other_calls=[call for call in offered.calls if call not in model.supplied.calls],
            model_class=model.supplied.model_class,
            holds_bytecode=saved.holds_bytecode,
        )
        has_rows = saved.has_given_rows or any(map(uses_rows, facts.calls))
        facts.left_out = self._left_out.get(model.name, []) if has_rows else []
        files = {
            SNAPSHOT_FILE: _condensed_text(snapshot, share // 3, facts.left_out),
            TENSORS_FILE: Path(saved.folder, TENSORS_FILE).read_bytes(),
        }
        if has_rows and offered.inputs and (path := model.supplied.inputs):
            rows = Rows(path)
            used = [one for one in rows.table.get("columns", ()) if not one.get("is_left_out")]
            files[ROWS_FILES[rows.is_array]] = path.read_bytes()
            facts.rows, facts.rows_offered = count_rows(rows), count_rows(Rows(offered.inputs))
            facts.columns = [one["name"] for one in used if isinstance(one["name"], str)]
        exported = dict(_exported(saved))
        facts.has_export = all(_may_keep(data, share // 4) for data in exported.values())
        files.update({name: data for name, data in exported.items() if _may_keep(data, share // 4)})
        return Part(facts, files, [one.name for one in reference.known])

    def _require_evidence(self, model: UserModel, snapshot: Snapshot, saved: SavedModel) -> None:
        """On another machine, the user's code lies in another folder."""
        moved = [replace(function, places=[]) for function in snapshot.code.functions]
        elsewhere = replace(snapshot, code=replace(snapshot.code, functions=moved))
        if gap := missing_evidence(snapshot, elsewhere, saved.versions, saved.versions):
            reason = gap.reason.removesuffix(", and its source or folder differs in the reader")
            result = self._context.result(model, "", "unverified", f"not verified (): {reason}")
            reason = re.sub(r"; [^;]*give --.*", "", reason)  # the next step says that
            raise NotRecordable(
                f"a record could not vouch for it ({gap.what}: {reason})",
                what_would_settle(result, model.supplied.flags),
            )


def _for_a_record(model: UserModel) -> UserModel:
    """The source of the user's scripts stays out of it: that may hold anything."""
    exports = overrides(model.identity.case, "export")
    return model.with_rows(model.supplied.inputs, exports=exports, sources=())


def _unreadable(model: UserModel, problem: str) -> NotRecordable:
    advice = "Run this in the environment that saved it, or name that with --python EXE."
    if model.file.main_names and not model.file.script:
        advice = "Give the script that saved it with --script FILE."
    elif "No module named" in problem and model.unknown_modules:
        advice = (
            f"If that is your own code, give --path DIR. Otherwise {advice[0].lower()}{advice[1:]}"
        )
    return NotRecordable(f"this environment does not read it cleanly ({problem})", advice)


def _condensed_text(snapshot: Snapshot, limit: int, left_out: list[str]) -> bytes:
    """At the first level at which its parameters and fields fit."""
    for level in LEVELS:
        short = condensed(snapshot, level)
        own = {name: msgspec.to_builtins(getattr(short, name)) for name in PARTS}
        if len(zlib.compress(msgspec.json.encode(own))) <= limit:
            break
    parts: dict[str, Any] = read_parts(Path(snapshot.folder))
    parts.update({name: value for name, value in own.items() if value is not None})
    parts["columns_left_out"] = left_out
    gaps = (gap for gap in parts["gaps"] if gap["reason"] != FOR_ANOTHER)
    parts["gaps"] = [{key: without_paths(text) for key, text in gap.items()} for gap in gaps]
    return json.dumps(parts, separators=(",", ":")).encode()


def _exported(saved: SavedModel) -> Iterator[tuple[str, bytes]]:
    for name, path in named_files_below(Path(saved.folder, MODEL_FOLDER, EXPORT_FOLDER)):
        yield f"{MODEL_FOLDER}/{EXPORT_FOLDER}/{name}", Path(path).read_bytes()


def _may_keep(data: bytes, limit: int) -> bool:
    """Only text, which is no pickle, and only if it names no path."""
    text = data.decode(errors="replace")
    is_text = "\ufffd" not in text and not re.match(r"\(*[cdl}\]][\w.]*\n", text)
    return len(data) <= limit and is_text and not _PATH.search(text)


def without_paths(text: str) -> str:
    return _PATH.sub("PATH", text)
