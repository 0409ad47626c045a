"""Run one job: save a case's model, load one, or migrate a user's file."""

from __future__ import annotations

import collections
import contextlib
import fnmatch
import json
import random
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, cast

from crossload.portable import protocol, registry
from crossload.portable.case import CaseError, SkipCase
from crossload.portable.protocol import (
    EXPORT_FOLDER,
    MIGRATED,
    MODEL_FOLDER,
    NATIVE,
    PYTHON,
    DescribeJob,
    FileCase,
    FolderCase,
    LoadJob,
    MigrateJob,
    SaveJob,
)
from crossload.portable.snapshot import arrays, component_fields
from crossload.portable.snapshot.describe import Describer
from crossload.portable.snapshot.functions import thresholds_in
from crossload.portable.snapshot.import_names import names_in
from crossload.portable.snapshot.outputs import as_arrays
from crossload.portable.snapshot.writer import (
    FORMAT,
    SNAPSHOT_FILE,
    SnapshotWriter,
    decode_inputs,
    named_values,
)
from crossload.portable.worker.case_files import PACKAGE
from crossload.portable.worker.case_settings import case_for, optional_parts, rules_of, traits_of
from crossload.portable.worker.earlier_case import import_earlier
from crossload.portable.worker.journal import Journal
from crossload.portable.worker.relative_paths import short_file_names

if TYPE_CHECKING:
    from crossload.portable.user_file import UserFile

_SEED = 20_240_229


class JobRunner:
    def __init__(self, folder: Path, job: protocol.Job, journal: Journal) -> None:
        self._folder = folder
        self._job = job
        self._journal = journal
        self._snapshot = SnapshotWriter(folder)

    def run(self) -> None:
        job = self._job
        with self._recording_failure():
            self._journal.enter("import")
            self._case = case_for(job.case)
            self._loader = job.loader if isinstance(job, LoadJob) else NATIVE
            self._snapshot.put(
                python=PYTHON,
                rules=rules_of(self._case, self._loader),
                described=optional_parts(self._case),
            )
            if isinstance(job, SaveJob):
                self._save(job)
            elif isinstance(job, LoadJob):
                self._load(job)
            elif isinstance(job, DescribeJob):
                self._describe_file(job)
            elif isinstance(job, MigrateJob):
                self._migrate(job)
            else:
                self._answer(traits_of(self._case))

    def _answer(self, record: object) -> None:
        (self._folder / protocol.ANSWER_FILE).write_text(protocol.encode(record), encoding="ascii")

    @property
    def _user_file(self) -> UserFile:
        return cast("UserFile", self._case)

    @contextlib.contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if isinstance(error, SkipCase) and self._journal.stage == "build":
                self._journal.write("skipped", reason=str(error) or "the case skipped itself")
            else:
                self._journal.failed(error, case_at_fault=isinstance(error, CaseError))

    def _enter(self, stage: str) -> None:
        self._journal.enter(stage)
        self._journal.record_warnings()
        _seed_everything()

    def _save(self, job: SaveJob) -> None:
        case = self._case
        self._describer = Describer(case.function_arguments, schedule_fields=case.schedule_fields)
        self._enter("build")
        model = case.build()
        path = self._folder / MODEL_FOLDER / f"model{case.suffix}"
        # Before saving, so that a `save` which spoils the model cannot spoil the reference too.
        inputs = self._describe_reference(model, path, {})
        self._snapshot.put(stored=self._describer.fields(case.stored_fields(model)))
        listed = collections.Counter(case.saved_names(model))
        self._snapshot.put(repeated=[name for name, times in listed.items() if times > 1])
        if isinstance(job.case, FileCase) and job.case.exports:
            self._enter("export")
            (self._folder / EXPORT_FOLDER).mkdir()
            self._user_file.export(model, self._folder / EXPORT_FOLDER)
        self._enter("save")
        path.parent.mkdir()
        with short_file_names() if job.is_anonymous else contextlib.nullcontext():
            case.save(model, path)
        if not any(file.is_file() for file in path.parent.rglob("*")):
            raise CaseError("`save` wrote nothing; write to the path that it is given")
        self._call_functions()
        self._settle_unreadable_fields()
        self._outputs(model, decode_inputs(inputs, self._folder))
        if isinstance(job.case, FileCase):
            self._note_what_was_called(model)
        if case.can_resume(model) and not self._resume(model) and case.compares_movement:
            raise CaseError("`resume` changed no parameter, so it checks nothing; train for longer")

    def _note_what_was_called(self, model: Any) -> None:
        """Only calling a user's model shows whether it takes the inputs."""
        case, parts = self._user_file, self._snapshot.parts
        unchecked = {**parts["unchecked"], **case.unchecked(model)}
        if case.rows is not None and case.rows.were_used:
            parts["inputs_source"] = "given"
        elif case.rows is not None:
            unchecked["--inputs"] = "the plugin takes no inputs for such a file"
        self._snapshot.put(unchecked=unchecked, remembered=dict(case.remember(model)))

    def _describe_reference(self, model: Any, path: Path, remembered: dict[str, Any]) -> Any:
        """Return the stored form of the inputs."""
        case = self._case
        self._enter("inputs")
        inputs = self._snapshot.encode_inputs(case.inputs(model))
        remembered = {**case.remember(model), **remembered}
        self._snapshot.put(inputs=inputs, remembered=remembered, file=path.name)
        case.remembered = remembered
        self._describe(model)
        self._describe_components(model)
        is_own = type(case).inputs.__module__.startswith(f"{PACKAGE}.")
        self._snapshot.put(
            inputs_source="case" if is_own else "generated", unchecked=dict(case.unchecked(model))
        )
        return inputs

    def _describe_file(self, job: DescribeJob) -> None:
        case, path, parts = self._case, self._folder / MODEL_FOLDER / job.file, self._snapshot.parts
        like = json.loads(Path(job.saved, SNAPSHOT_FILE).read_bytes()) if job.saved else {}
        case.remembered = like.get("remembered", {})
        self._describer = Describer(case.function_arguments, schedule_fields=case.schedule_fields)
        self._enter("load")
        model = case.load(path)
        inputs = self._describe_reference(model, path, dict(case.remembered) if job.is_same else {})
        self._enter("read")
        stored = case.read_fields(path) if "stored_fields" in parts["described"] else {}
        repeated = like.get("repeated", []) if job.is_same else []
        self._snapshot.put(stored=self._describer.fields(stored), repeated=repeated)
        self._call_functions()
        self._settle_unreadable_fields()
        # Their values are no longer those that were saved, should the case ever ask for them.
        for field in {f for p in case.reset_fields for f in fnmatch.filter(parts["fields"], p)}:
            del parts["fields"][field]
            parts["internal"].pop(field, None)
        self._outputs(model, decode_inputs(inputs, self._folder))
        if case.can_resume(model) and not self._resume(model) and case.compares_movement:
            raise CaseError("`resume` changed no parameter, so it checks nothing; train for longer")

    def _settle_unreadable_fields(self) -> None:
        parts = self._snapshot.parts
        for field, why in self._describer.unreadable.items():
            if field not in parts["internal"]:
                raise CaseError(
                    f"the field {field!r} cannot be compared ({why}); leave it out of `fields`, "
                    "or for a function, say how to call it in `function_arguments`"
                )
            del parts["fields"][field], parts["internal"][field]
            parts["unchecked"][field] = f"it cannot be described ({why})"

    def _load(self, job: LoadJob) -> None:
        case, saved_folder = self._case, Path(job.saved)
        saved = json.loads((saved_folder / SNAPSHOT_FILE).read_bytes())
        case.remembered = saved["remembered"]
        self._describer = Describer(
            case.function_arguments,
            names_in(saved),
            schedule_fields=case.schedule_fields,
            snapshot_format=saved["format"],
            saved_thresholds={name: thresholds_in(v) for name, v in saved["fields"].items()},
        )
        case.snapshot_format = saved["format"]
        is_native, is_user_file = self._loader == NATIVE, isinstance(self._job.case, FileCase)
        if is_user_file:
            self._user_file.exported = saved_folder / EXPORT_FOLDER
        path = self._folder / MODEL_FOLDER / saved["file"]
        inputs = decode_inputs(saved["inputs"], saved_folder)
        with self._recording_failure():
            self._enter("load")
            load = getattr(case, "load" if is_native else f"load_with_{self._loader}")
            model = load(path)
            if job.described_by and isinstance(job.case, FolderCase):
                case = self._case = import_earlier(job.described_by, Path(job.case.folder), case)
            if is_user_file:
                self._user_file.alias_moved_names()
            if case.declared_changes:
                self._snapshot.put(changes=[vars(change) for change in case.declared_changes])
            self._describe(model)
            may_have_grown = job.case_changed and "described" in saved
            has_components = saved.get("internal") or may_have_grown
            if has_components and self._loader not in case.weights_only_loaders:
                self._describe_components(model, saved.get("internal", ()))
            self._snapshot.put(defaults=self._defaults(model, saved))
            self._call_functions()
            if job.case_changed:
                self._outputs_of_changed_case(model, inputs, saved, lambda: load(path))
            elif saved["outputs"]:
                self._outputs(model, inputs, saved["format"])
            elif is_user_file:
                self._enter("outputs")
                self._user_file.try_calling(model)
            unchecked = self._user_file.unchecked_in_reader(model) if is_user_file else {}
            if unchecked:
                self._snapshot.put(unchecked=dict(unchecked))
            is_new = may_have_grown and "resume" not in saved["described"]
            if not job.described_by and ("resume" in saved or (is_new and case.can_resume(model))):
                self._resume(model)
        # Last, and even after a failure: the load above must meet a process that nothing prepared.
        if saved["stored"] and is_native:
            self._enter("read")
            self._snapshot.put(stored=self._describer.fields(case.read_fields(path)))
            if saved["python"] != PYTHON:
                # The model's own field was called above. A library that rebuilds it never runs
                # this copy, so a crash here would be one that no user meets.
                self._describer.leave_bytecode_uncalled(saved["fields"])
            self._call_functions("read")

    def _outputs_of_changed_case(
        self, model: Any, inputs: Any, saved: dict[str, Any], load: Callable[[], Any]
    ) -> None:
        """Outputs that have no recorded values must at least be computed without an error."""
        if not saved["outputs"] and "outputs" not in self._snapshot.parts["described"]:
            return
        try:
            self._outputs(model, inputs, saved["format"])
        except Exception as error:
            if saved["outputs"] and saved["format"] == 1:  # its case was not kept
                raise
            # They may need other inputs now. Then only the earlier case can repeat the stored ones.
            try:
                again = load()
                names = [
                    n for n, _ in named_values(self._case.outputs(again, self._case.inputs(again)))
                ]
            except Exception:
                raise error from None
            self._snapshot.put(outputs=[], outputs_on_other_inputs=names)

    def _migrate(self, job: MigrateJob) -> None:
        saved = json.loads(Path(job.saved, SNAPSHOT_FILE).read_bytes())
        self._case.remembered = saved["remembered"]
        self._enter("migrate")
        self._user_file.alias_moved_names()
        source, target = (
            self._folder / MODEL_FOLDER / saved["file"],
            self._folder / MIGRATED / job.target,
        )
        target.parent.mkdir()
        exported = Path(job.saved, EXPORT_FOLDER)
        self._answer(self._user_file.migrate(source, exported, target, job.options))

    def _describe(self, model: Any) -> None:
        self._enter("parameters")
        parameters = named_values(self._case.parameters(model))
        attributes = self._describer.fields(
            {
                f"{name}.{key}": item
                for name, value in parameters
                for key, item in arrays.attributes_of(value).items()
            }
        )
        self._snapshot.put(parameters=self._snapshot.tensors(parameters), attributes=attributes)
        self._enter("fields")
        self._snapshot.put(fields=self._describer.fields(self._case.fields(model)))

    def _describe_components(self, model: Any, saved_fields: Iterable[str] = ()) -> None:
        components, chosen = self._case.components(model), self._snapshot.parts["fields"]
        found = {n: v for n, v in component_fields.as_fields(components).items() if n not in chosen}
        chosen.update(self._describer.fields(found, component_fields.MOST_OBJECTS))
        self._snapshot.put(
            internal=component_fields.used_by_class(components, saved_fields or found)
        )

    def _defaults(self, model: Any, saved: dict[str, Any]) -> dict[str, Any]:
        defaults = self._case.defaults(model)
        wanted = {*saved["fields"], *self._snapshot.parts["fields"]}
        return self._describer.fields({n: v for n, v in defaults.items() if n in wanted})

    def _call_functions(self, stage: str = "functions") -> None:
        def before_calling(field: str) -> None:
            self._journal.enter(stage, field)
            _seed_everything()

        self._describer.call_functions(before_calling)
        self._snapshot.put()

    def _outputs(self, model: Any, inputs: Any, saved_format: int = FORMAT) -> None:
        self._enter("outputs")
        outputs = named_values(self._case.outputs(model, inputs))
        outputs += [
            (f"{name} (labels)", "\n".join(labels).encode())
            for name, value in outputs
            for labels in (library.output_labels(value) for library in registry.active())
            if labels
        ]
        found = [pair for name, value in outputs for pair in as_arrays(name, value, saved_format)]
        if self._case.skipped_outputs:
            self._snapshot.put(skipped_outputs=dict(self._case.skipped_outputs))
        self._snapshot.put(outputs=self._snapshot.tensors(found))

    def _resume(self, model: Any) -> list[str]:
        self._enter("resume")
        before = self._fingerprints(model)
        owners = [component.owner for component in self._case.components(model).values()]
        parameters = dict(named_values(self._case.parameters(model)))
        with contextlib.ExitStack() as stack:
            watched = [
                stack.enter_context(library.watch_training(owners, parameters))
                for library in registry.active()
            ]
            self._case.resume(model)
        after = self._fingerprints(model)
        moved = [name for name in before if after.get(name) != before[name]]
        spoilt = [
            name
            for name, (_, finite) in after.items()
            if not finite and (name not in before or before[name][1])
        ]
        by_chance = sorted(name for names in watched for name in names)
        self._snapshot.put(resume={"moved": moved, "not_finite": spoilt, "by_chance": by_chance})
        return moved

    def _fingerprints(self, model: Any) -> dict[str, tuple[str, bool]]:
        return {
            name: (arrays.to_raw(value, name).digest(), arrays.is_finite(value))
            for name, value in named_values(self._case.parameters(model))
        }


def _seed_everything() -> None:
    random.seed(_SEED)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(_SEED)
    for library in registry.active():
        library.seed(_SEED)
