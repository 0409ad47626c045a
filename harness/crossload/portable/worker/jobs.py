"""Run one job: save a case's model, load one, or migrate a user's file."""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import fnmatch
import functools
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator

from crossload.portable import gaps, protocol, registry, steps, user_code
from crossload.portable.case import SkipCase, overrides
from crossload.portable.errors import CaseError, NotMigratable
from crossload.portable.objects import objects_for
from crossload.portable.pickled.parts import contents_of
from crossload.portable.protocol import (
    EXPORT_FOLDER,
    MIGRATED,
    MODEL_FOLDER,
    NATIVE,
    PYTHON,
    DescribeJob,
    FolderCase,
    Gap,
    LoadJob,
    MigrateJob,
    Refusal,
    SaveJob,
)
from crossload.portable.rows import Rows
from crossload.portable.saved_state.layout import layout_of
from crossload.portable.snapshot import arrays, attributes
from crossload.portable.snapshot.describe import Describer
from crossload.portable.snapshot.old_formats import describer_for, read_parts
from crossload.portable.snapshot.shrinking import GROUP, group_of, make_repetitive
from crossload.portable.snapshot.writer import (
    SnapshotWriter,
    decode_inputs,
    named_values,
)
from crossload.portable.third_party import membership
from crossload.portable.third_party.conversions import converted_on_load, report_other_layout
from crossload.portable.unknown_code import is_known, is_standard, package_of
from crossload.portable.worker.calling import (
    CALL,
    GENERATED,
    Caller,
    Inputs,
    choose_inputs,
    stored_inputs,
)
from crossload.portable.worker.case_files import import_earlier
from crossload.portable.worker.case_settings import (
    case_for,
    describing,
    needs_evidence,
    optional_parts,
    report_uncalled_models,
    rules_of,
    traits_of,
)
from crossload.portable.worker.journal import Journal
from crossload.portable.worker.relative_paths import short_file_names

_OTHER_USES = "its other uses"
_NOT_LOADED: Any = object()


class JobRunner:
    def __init__(self, folder: Path, job: protocol.Job, journal: Journal) -> None:
        #: Takes the place of the job's loader.
        self.load: Callable[[Path], Any] | None = None
        self._folder = folder
        self._job = job
        self._journal = journal
        self._snapshot = SnapshotWriter(folder)
        self._model_caller: Caller | None = None

    def run(self) -> None:
        job = self._job
        gaps.REPORTED.clear()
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
            elif isinstance(job, protocol.ColumnsJob):
                self._find_used_columns(job)
            else:
                self._answer(traits_of(self._case))
        if gaps.REPORTED:
            self._snapshot.put()

    def _answer(self, record: object) -> None:
        (self._folder / protocol.ANSWER_FILE).write_text(protocol.encode(record), encoding="ascii")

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
        registry.seed_everything()

    def _save(self, job: SaveJob) -> None:
        case = self._case = describing(self._case)
        self._describer = Describer(case.function_arguments, schedule_fields=case.schedule_fields)
        (path, model), user_file = self._build(), case.user_file
        if user_file and user_file.file.most_values:
            self._snapshot.put(most_values=user_file.file.most_values)
        # Before saving, so that a `save` which spoils the model cannot spoil the reference too.
        inputs = self._describe_reference(model, path, keeps_memory=bool(user_file))
        stored = {} if user_file else case.stored_fields(model)  # only a loaded model matters there
        self._snapshot.put(stored=self._describer.fields(stored))
        listed = collections.Counter(case.saved_names(model))
        self._snapshot.put(repeated=[name for name, times in listed.items() if times > 1])
        if not user_file:
            self._enter("save")
            with short_file_names() if job.is_anonymous else contextlib.nullcontext():
                case.save(model, path)
            if not any(file.is_file() for file in path.parent.rglob("*")):
                raise CaseError("`save` wrote nothing; write to the path that it is given")
        if user_file.file.exports if user_file else getattr(case, f"load_with_{MIGRATED}", None):
            self._export(model, path.with_name(EXPORT_FOLDER), inputs[0])
        self._call_functions()
        self._settle_unreadable_fields(model)
        self._record_behaviour(model, inputs)

    def _build(self) -> tuple[Path, Any]:
        self._enter("build")
        case = self._case
        path = self._folder / MODEL_FOLDER / f"model{case.suffix}"
        path.parent.mkdir()
        return path, (
            case.load_original(case.user_file.copy_to(path)) if case.user_file else case.build()
        )

    def _find_used_columns(self, job: protocol.ColumnsJob) -> None:
        from crossload.portable.worker.columns import unused_in_array, used_part

        case, (_, model) = self._case, self._build()
        assert case.given_rows is not None
        self._adopt_third_parties(model)
        case.remembered = {**case.remember(model), **case.remembered}
        if case.given_rows.is_array:
            self._answer(unused_in_array(case, model, case.given_rows.array(), self._folder))
        else:
            table = case.given_rows.table
            self._answer(used_part(case, model, table, runs_own_code=job.runs_own_code))

    def _adopt_third_parties(self, model: Any) -> Any:
        """Return the part of the model that may hold their objects."""
        holder = self._case.holder_of_code(model)
        unclaimed = () if objects_for(holder) else contents_of(holder)
        membership.adopt(membership.packages_in(holder, unclaimed, bool(self._case.user_file)))
        return holder

    def _follow(self, folder: Path) -> tuple[dict[str, Any], Path]:
        """In the reader: take on what the writer noted. Return its snapshot, and the file."""
        case, saved = self._case, read_parts(folder)
        case.remembered, case.snapshot_format = saved["remembered"], saved["format"]
        membership.adopt(saved.get("third_parties", ()))
        self._offer_rehearsal(saved, folder)
        path = self._folder / MODEL_FOLDER / saved["file"]
        if "most_values" in saved:
            self._snapshot.parts["most_values"] = saved["most_values"]
            if case.user_file and not path.exists():  # a record has no copy of the file
                path.parent.mkdir(exist_ok=True)
                case.user_file.copy_to(path)
        return saved, path

    def _export(self, model: Any, folder: Path, stored: Inputs) -> None:
        self._enter("export")
        folder.mkdir()
        self._case.export(model, folder)
        if membership.PACKAGES and self._case.holder_of_code(model) is model:
            from crossload.portable.repairs.twins import export_twins

            def call(trial: Any) -> None:
                with gaps.discarded():
                    copy.copy(self._case).outputs(trial, decode_inputs(stored.value, self._folder))

            export_twins(model, call, stored.source != GENERATED, folder)
        if not any(folder.iterdir()):
            folder.rmdir()

    def _record_behaviour(self, model: Any, stored: list[Inputs]) -> None:
        case = self._case
        main, *further = (
            Inputs(one.source, decode_inputs(one.value, self._folder)) for one in stored
        )
        self._enter("outputs")
        # The main ones come last, since they may move the weights.
        answers = [self._caller(model).outputs_in_writer(inputs) for inputs in further]
        kept = [(inputs, answer) for inputs, answer in zip(stored[1:], answers) if answer]
        self._snapshot.put(further_inputs=[inputs._asdict() for inputs, _ in kept])
        self._store_outputs(model, main, [(inputs.source, answer) for inputs, answer in kept])
        paths = list(case.model_paths(model)) if needs_evidence(case) else None
        has_calls = any(inputs.source == CALL for inputs in further)
        for path, code in case.callables(model).items() if has_calls else ():
            if paths and path in paths and self._caller(model).watch.has_run(code):
                paths.remove(path)  # --call reaches what crossload could not
                gaps.REPORTED.pop(Gap.outputs_of(path), None)
        self._settle_functions_that_ran(model)
        report_uncalled_models(case, model)
        self._snapshot.put(
            model_paths=paths,
            constant_paths=list(case.constant_paths(model)) if paths else [],
            remembered=dict(case.remembered),
            warnings=self._journal.warnings_in_calls(),
        )
        for what, reason in case.unchecked(model).items():
            gaps.REPORTED.setdefault(what, Gap(what, reason))
        if case.can_resume(model) and not self._resume(model) and case.compares_movement:
            raise CaseError("`resume` changed no parameter, so it checks nothing; train for longer")
        self._try_uses(model)

    def _caller(self, model: Any) -> Caller:
        if self._model_caller is None:
            self._model_caller = Caller(self._case, model, registry.seed_everything)
        return self._model_caller

    def _try_uses(self, model: Any, saved: list[str] | None = None) -> None:
        if not overrides(type(self._case), "uses"):
            return
        if saved is None:  # the reference is complete, even if one of these ends the writer
            gaps.report_gap(_OTHER_USES, "one of them ends the writer's process", Gap.LEFT_OUT)
            self._snapshot.put()
            del gaps.REPORTED[_OTHER_USES]
        self._enter(protocol.USES)
        announce = functools.partial(self._journal.enter, protocol.USES)
        self._snapshot.put(uses=self._caller(model).uses(announce, saved))

    def _describe_reference(self, model: Any, path: Path, keeps_memory: bool) -> list[Inputs]:
        """Return the stored form of the inputs."""
        case, encode = self._case, self._snapshot.encode_inputs
        self._enter("inputs")
        holder = self._adopt_third_parties(model)
        if membership.PACKAGES:
            report_other_layout(holder, case.remembered.get("stored", {}))
            self._snapshot.put(third_parties=sorted(membership.PACKAGES))
        chosen = choose_inputs(case, model)
        if self._snapshot.most_values:
            # A copy, as derived inputs may be views of the model's own arrays.
            chosen = [copy.deepcopy(one) if one.source == GENERATED else one for one in chosen]
            derived = [one.value for one in chosen if one.source == GENERATED]
            make_repetitive(derived, self._snapshot.most_values)
        stored = [Inputs(one.source, encode(one.value)) for one in chosen]
        case.remembered = {**case.remember(model), **(case.remembered if keeps_memory else {})}
        self._snapshot.put(inputs=stored[0].value, inputs_source=stored[0].source, file=path.name)
        self._describe(model)
        self._describe_components(model)
        if not case.user_file:
            # A plugin's model may lead to all of a framework's internals.
            package = package_of(type(model))
            is_closed = holder is None and is_known(package) and not is_standard(package)
            self._snapshot.put(layout={} if is_closed else layout_of(model))
        return stored

    def _describe_file(self, job: DescribeJob) -> None:
        case, path, parts = self._case, self._folder / MODEL_FOLDER / job.file, self._snapshot.parts
        like = read_parts(Path(job.saved)) if job.saved else {}
        case.remembered = like.get("remembered", {})
        self._describer = Describer(case.function_arguments, schedule_fields=case.schedule_fields)
        self._enter("load")
        model = case.load(path)
        inputs = self._describe_reference(model, path, keeps_memory=job.is_same)
        self._snapshot.put(was_built=False)
        self._enter("read")
        stored = case.read_fields(path) if "stored_fields" in parts["described"] else {}
        repeated = like.get("repeated", []) if job.is_same else []
        self._snapshot.put(stored=self._describer.fields(stored), repeated=repeated)
        self._call_functions()
        self._settle_unreadable_fields(model)
        # Their values are no longer those that were saved, should the case ever ask for them.
        for field in {f for p in case.reset_fields for f in fnmatch.filter(parts["fields"], p)}:
            del parts["fields"][field]
            parts["internal"].pop(field, None)
        self._record_behaviour(model, inputs)

    def _settle_unreadable_fields(self, model: Any) -> None:
        case, parts = self._case, self._snapshot.parts
        functions = dict(self._describer.uncallable)
        for field, why in self._describer.unreadable.items():
            # A user has no `fields` to change, and an adapter's outputs may reach a function.
            is_adapters = needs_evidence(case) and (field in functions or membership.PACKAGES)
            if field in parts["internal"]:
                del parts["internal"][field]
                gaps.report_gap(field, f"it cannot be described ({why})", Gap.LEFT_OUT)
            elif field not in parts["fields"] or not (case.user_file or is_adapters):
                raise CaseError(
                    f"the field {field!r} cannot be compared ({why}); leave it out of `fields`, "
                    "or for a function, say how to call it in `function_arguments`"
                )
            elif field in functions:
                gaps.report_gap(field, "it is a function that no call on any rows has reached")
            elif case.holder_of_code(model) is not None and case.is_in_a_model(model, field):
                reason = f"it cannot be described ({why}), so only outputs vouch for it"
                gaps.report_gap(field, reason, Gap.LEFT_OUT)
            else:
                gaps.report_gap(field, f"it cannot be described ({why})")
            del parts["fields"][field]

    def _settle_functions_that_ran(self, model: Any) -> None:
        watch, functions = self._caller(model).watch, self._describer.uncallable
        unrun = {field for field, function in functions if not watch.has_ever_run(function)}
        for field in {field for field, _ in functions} - unrun:
            gaps.report_gap(field, "a function that only the outputs vouch for", Gap.LEFT_OUT)

    def _load(self, job: LoadJob) -> None:
        case, saved_folder = self._case, Path(job.saved)
        saved, path = self._follow(saved_folder)
        self._describer = describer_for(saved, case.function_arguments, case.schedule_fields)
        is_native, user_file = self._loader == NATIVE, case.user_file
        inputs = stored_inputs(saved, saved_folder)
        self._journal.writers_warnings = saved.get("warnings")
        model = _NOT_LOADED
        with self._recording_failure():
            self._enter("load")
            load = self.load or getattr(case, "load" if is_native else f"load_with_{self._loader}")
            if user_file and user_file.file.is_copy:
                original = functools.partial(user_file.copy_to, Path(f"original{case.suffix}"))
                load = functools.partial(case.load_copy, original=original)
            model = load(path)
            if user_file:
                user_file.alias_moved_names()
            for change in (change for change in case.declared_changes if change.moved):
                user_code.alias(change.moved)
            if case.declared_changes:
                self._snapshot.put(changes=[vars(change) for change in case.declared_changes])
            if job.described_by and isinstance(job.case, FolderCase):
                case = import_earlier(job.described_by, Path(job.case.folder), case)
            case = self._case = describing(case)
            self._describe(model)
            if membership.PACKAGES:
                self._declare_own_conversions(model, saved)
            may_have_grown = job.case_changed and "described" in saved
            has_components = saved.get("internal") or may_have_grown
            if has_components and self._loader not in case.weights_only_loaders:
                self._describe_components(model, saved.get("internal", ()))
            self._snapshot.put(defaults=self._defaults(model, saved))
            self._call_functions()
            if job.case_changed:
                self._outputs_of_changed_case(model, inputs, saved, lambda: load(path))
            elif saved["outputs"]:
                self._outputs(model, inputs)
            elif user_file:
                self._enter("outputs")
                case.try_calling(model)
            is_new = may_have_grown and "resume" not in saved["described"]
            if not job.described_by and ("resume" in saved or (is_new and case.can_resume(model))):
                self._resume(model)
            if saved.get("uses") and not job.described_by:
                self._try_uses(model, list(saved["uses"]))
            if user_file and saved.get("columns_left_out"):
                self._try_columns_left_out(saved["columns_left_out"], inputs, lambda: load(path))
        # Last, and even after a failure: the load above must meet a process that nothing prepared.
        if saved["stored"] and is_native:
            self._enter("read")
            self._snapshot.put(stored=self._describer.fields(case.read_fields(path)))
            if saved["python"] != PYTHON:
                # The model's own field was called above. A library that rebuilds it never runs
                # this copy, so a crash here would be one that no user meets.
                self._describer.leave_bytecode_uncalled(saved["fields"])
            self._call_functions("read")
        is_old_file = not (user_file or job.is_own_file or job.described_by)
        if is_old_file and is_native and saved.get("layout", "not recorded"):
            self._compare_with_fresh_fit(job, saved, path, model)

    def _try_columns_left_out(
        self, names: list[str], inputs: list[Inputs], load: Callable[[], Any]
    ) -> None:
        """Another release, or a changed file, may make the same code read them."""
        case = self._case
        assert case.user_file is not None
        if not case.user_file.file.whole_rows:
            if self._snapshot.parts.get("code", {}).get("functions"):
                reason = "its record left them out; with --inputs they are tried"
                gaps.report_gap(f"the values of {', '.join(names)}", reason, Gap.LEFT_OUT)
            return
        from crossload.portable.worker.columns import read_among

        calls = [one.value[0] for one in inputs if one.source == CALL]
        case.user_file.file = dataclasses.replace(case.user_file.file, calls=calls)
        self._enter("outputs")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rows = Rows(Path(case.user_file.file.whole_rows))
            # The first model has been trained further.
            self._snapshot.put(columns_now_read=read_among(names, case, load(), rows, self._folder))

    def _compare_with_fresh_fit(
        self, job: LoadJob, saved: dict[str, Any], path: Path, model: Any
    ) -> None:
        from crossload.portable.saved_state.diff import StateDiff

        case, parts = self._case, self._snapshot.parts
        diff = StateDiff(case, saved.get("layout", {}), lambda: case.load(path))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if model is _NOT_LOADED:
                self._snapshot.put(state=[asdict(change) for change in diff.obstacles()])
            elif diff.applies_to(model):
                self._journal.enter(protocol.FRESH_FIT)
                was_built = "layout" in saved and saved.get("was_built", True)
                state = [asdict(change) for change in diff.changes(was_built, job)]
                change = protocol.Change("", renames=diff.renames, converted=diff.converted)
                converted = [vars(change)] if change.renames or change.converted else []
                self._snapshot.put(state=state, changes=[*parts.get("changes", ()), *converted])

    def _declare_own_conversions(self, model: Any, saved: dict[str, Any]) -> None:
        parts = self._snapshot.parts
        before, after = ({t["name"] for t in side["parameters"]} for side in (saved, parts))
        names = (before ^ after) | (saved["fields"].keys() - parts["fields"].keys())
        known = {*before, *saved["fields"]}
        groups = {name for name in known if GROUP in name}  # as a large model's record has
        names = {n for n in names - groups if groups.isdisjoint([group_of(n), GROUP])}
        changes = converted_on_load(self._case, model, names) if names else []
        self._snapshot.put(changes=[*parts.get("changes", ()), *map(vars, changes)])

    def _outputs_of_changed_case(
        self, model: Any, inputs: list[Inputs], saved: dict[str, Any], load: Callable[[], Any]
    ) -> None:
        """Outputs that have no recorded values must at least be computed without an error."""
        if not saved["outputs"] and "outputs" not in self._snapshot.parts["described"]:
            return
        try:
            self._outputs(model, inputs)
        except Exception as error:
            if saved["outputs"] and "described" not in saved:  # nor was its case kept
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
        case, (_, source) = self._case, self._follow(Path(job.saved))
        self._enter("migrate")
        assert case.user_file is not None
        case.user_file.alias_moved_names()
        target = self._folder / MIGRATED / job.target
        target.parent.mkdir()
        try:
            with steps.declared_in(job.options.steps, job.options.steps_name):
                done = case.migrate(source, source.with_name(EXPORT_FOLDER), target, job.options)
            used = [*done.used_settings, *steps.USED]
            self._answer(dataclasses.replace(done, used_settings=used))
        except NotMigratable as error:
            self._answer(Refusal(str(error), error.next_step, error.steps))

    def _offer_rehearsal(self, saved: dict[str, Any], folder: Path) -> None:
        case = self._case

        def compare(load: Any) -> Any:
            from crossload.portable.worker.rehearsal import rehearse

            return rehearse(case, saved, folder, registry.seed_everything, load)

        case.rehearse = compare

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
        stored = self._snapshot.tensors(parameters, as_digests=bool(self._snapshot.most_values))
        self._snapshot.put(parameters=stored, attributes=attributes)
        self._enter("fields")
        self._snapshot.put(fields=self._describer.fields(self._case.fields(model)))

    def _describe_components(self, model: Any, saved_fields: Iterable[str] = ()) -> None:
        components, chosen = self._case.components(model), self._snapshot.parts["fields"]
        found = {n: v for n, v in attributes.as_fields(components).items() if n not in chosen}
        chosen.update(self._describer.fields(found, attributes.MOST_OBJECTS))
        self._snapshot.put(internal=attributes.used_by_class(components, saved_fields or found))

    def _defaults(self, model: Any, saved: dict[str, Any]) -> dict[str, Any]:
        defaults = self._case.defaults(model)
        wanted = {*saved["fields"], *self._snapshot.parts["fields"]}
        return self._describer.fields({n: v for n, v in defaults.items() if n in wanted})

    def _call_functions(self, stage: str = "functions") -> None:
        def before_calling(field: str) -> None:
            self._journal.enter(stage, field)
            registry.seed_everything()

        self._describer.call_functions(before_calling)
        self._snapshot.put()

    def _outputs(self, model: Any, inputs: list[Inputs]) -> None:
        self._enter("outputs")
        call = self._caller(model).outputs
        further = [(one.source, call(one, is_main=False)) for one in inputs[1:]]
        self._store_outputs(model, inputs[0], further)

    def _store_outputs(
        self, model: Any, main: Inputs, further: list[tuple[str, list[tuple[str, Any]]]]
    ) -> None:
        caller, entries = self._caller(model), []
        for source, outputs in [("", caller.outputs(main, is_main=True)), *further]:
            labels = {
                name: found
                for name, value in outputs
                for found in filter(None, (one.output_labels(value) for one in registry.active()))
            }
            stored = self._describer.outputs(self._snapshot, outputs, labels)
            entries += [{**entry, "rows": source} if source else entry for entry in stored]
        for name, reason in self._case.skipped_outputs.items():
            gaps.report_gap(name, reason, Gap.NOT_REPEATED)
        self._snapshot.put(outputs=entries, code=caller.watch.record())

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
