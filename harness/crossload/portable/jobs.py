"""The two jobs of a worker: save a case's model, or load one. Each ends with a snapshot."""

from __future__ import annotations

import collections
import contextlib
import json
import math
import random
import sys
from pathlib import Path
from typing import Any, Iterator

from crossload.portable import arrays
from crossload.portable.adapters import user_files
from crossload.portable.adapters.file_contents import Contents
from crossload.portable.anonymous import short_file_names
from crossload.portable.case import Case, CaseError, SkipCase
from crossload.portable.case_files import import_case
from crossload.portable.describe import Describer, class_names_in
from crossload.portable.journal import MIGRATED, MODEL_FOLDER, Journal
from crossload.portable.loading.reviving import PYTHON
from crossload.portable.snapshot import SNAPSHOT_FILE, SnapshotWriter, decode_inputs, named_values

_SEED = 20_240_229


class Job:
    def __init__(self, folder: Path, request: dict[str, Any], journal: Journal) -> None:
        self._folder = folder
        self._request = request
        self._journal = journal
        self._snapshot = SnapshotWriter(folder)

    def run(self) -> None:
        with self._recording_failure():
            self._journal.enter("import")
            self._case = _case_for(self._request["case"])
            self._loader = self._request.get("loader", "native")
            self._snapshot.put(python=PYTHON, rules=_rules(self._case, self._loader))
            if self._request["action"] == "save":
                self._save()
            elif self._request["action"] == "migrate":
                self._migrate(Path(self._request["saved"]))
            else:
                self._load(Path(self._request["saved"]))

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

    def _save(self) -> None:
        case = self._case
        self._describer = Describer(case.function_arguments)
        self._enter("build")
        model = case.build()
        self._enter("inputs")
        inputs = self._snapshot.encode_inputs(case.inputs(model))
        path = self._folder / MODEL_FOLDER / f"model{case.suffix}"
        self._snapshot.put(inputs=inputs, remembered=dict(case.remember(model)), file=path.name)
        case.remembered = self._snapshot.parts["remembered"]
        # Before saving, so that a `save` which spoils the model cannot spoil the reference too.
        self._describe(model)
        self._snapshot.put(stored=self._describer.fields(case.stored_fields(model)))
        listed = collections.Counter(case.saved_names(model))
        self._snapshot.put(repeated=[name for name, times in listed.items() if times > 1])
        self._enter("save")
        path.parent.mkdir()
        with short_file_names() if self._request["anonymous"] else contextlib.nullcontext():
            case.save(model, path)
        if not any(file.is_file() for file in path.parent.rglob("*")):
            raise CaseError("`save` wrote nothing; write to the path that it is given")
        self._call_functions()
        for field, why in self._describer.unreadable.items():
            raise CaseError(
                f"the field {field!r} cannot be compared ({why}); leave it out of `fields`, or "
                "for a function, say how to call it in `function_arguments`"
            )
        self._outputs(model, decode_inputs(inputs, self._folder))
        if (
            type(case).resume is not Case.resume
            and not self._resume(model)
            and case.compares_movement
        ):
            raise CaseError("`resume` changed no parameter, so it checks nothing; train for longer")

    def _load(self, saved_folder: Path) -> None:
        case = self._case
        saved = json.loads((saved_folder / SNAPSHOT_FILE).read_bytes())
        case.remembered = saved["remembered"]
        self._describer = Describer(case.function_arguments, class_names_in(saved))
        is_native = self._loader == "native"
        path = self._folder / MODEL_FOLDER / saved["file"]
        inputs = decode_inputs(saved["inputs"], saved_folder)
        with self._recording_failure():
            self._enter("load")
            model = getattr(case, "load" if is_native else f"load_with_{self._loader}")(path)
            self._describe(model)
            self._snapshot.put(defaults=self._defaults(model, saved))
            self._call_functions()
            if saved["outputs"]:
                self._outputs(model, inputs)
            if "resume" in saved:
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

    def _migrate(self, saved_folder: Path) -> None:
        saved = json.loads((saved_folder / SNAPSHOT_FILE).read_bytes())
        assert isinstance(self._case, user_files.UserFile)
        self._case.remembered = saved["remembered"]
        self._enter("migrate")
        source, target = (self._folder / name / saved["file"] for name in (MODEL_FOLDER, MIGRATED))
        target.parent.mkdir()
        self._snapshot.put(migration=self._case.migrate(source, target))

    def _describe(self, model: Any) -> None:
        self._enter("parameters")
        parameters = named_values(self._case.parameters(model))
        self._snapshot.put(parameters=self._snapshot.tensors(parameters))
        self._enter("fields")
        self._snapshot.put(fields=self._describer.fields(self._case.fields(model)))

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

    def _outputs(self, model: Any, inputs: Any) -> None:
        self._enter("outputs")
        outputs = named_values(self._case.outputs(model, inputs))
        self._snapshot.put(outputs=self._snapshot.tensors([(n, _array(v)) for n, v in outputs]))

    def _resume(self, model: Any) -> list[str]:
        self._enter("resume")
        before = self._fingerprints(model)
        self._case.resume(model)
        after = self._fingerprints(model)
        moved = [name for name in before if after.get(name) != before[name]]
        spoilt = [
            name
            for name, (_, finite) in after.items()
            if not finite and (name not in before or before[name][1])
        ]
        self._snapshot.put(resume={"moved": moved, "not_finite": spoilt})
        return moved

    def _fingerprints(self, model: Any) -> dict[str, tuple[str, bool]]:
        return {
            name: (arrays.to_raw(value, name).digest(), arrays.is_finite(value))
            for name, value in named_values(self._case.parameters(model))
        }


def _case_for(where: dict[str, Any]) -> Case:
    if where["settings"] is None:
        return import_case(Path(where["folder"]), where["module"], where["class"], where["known"])
    is_contents = where["class"] == Contents.__name__
    case: user_files.UserFile = Contents() if is_contents else getattr(user_files, where["class"])()
    case.configure(where["settings"])
    return case


def _rules(case: Case, loader: str) -> dict[str, Any]:
    for name in ("rtol", "atol"):
        tolerance = getattr(case, name)
        if not (isinstance(tolerance, (int, float)) and 0 <= tolerance < math.inf):
            raise CaseError(f"`{name}` is {tolerance!r}; give a finite number, 0 or more")
    if isinstance(case.reset_fields, str):
        raise CaseError("`reset_fields` is a string; make it a list of names")
    return {
        "rtol": case.rtol,
        "atol": case.atol,
        "renames": dict(case.renames),
        "reset_fields": list(case.reset_fields),
        "changed_fields": list(case.changed_fields),
        "compares_movement": case.compares_movement,
        "is_native": loader == "native",
        "weights_only": loader in case.weights_only_loaders,
    }


def _array(output: Any) -> Any:
    if arrays.is_array(output) or isinstance(output, bytes):
        return output
    try:
        import numpy
    except ImportError:
        raise CaseError("without numpy, `outputs` must return bytes") from None
    return numpy.asarray(output)


def _seed_everything() -> None:
    random.seed(_SEED)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(_SEED)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(_SEED)
