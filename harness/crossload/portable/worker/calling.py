"""Call a job's model: on every set of inputs that there is, and then in its other ways."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

from crossload.portable import gaps
from crossload.portable.case import Case
from crossload.portable.pickled.answers import parts_of_answer
from crossload.portable.protocol import Gap
from crossload.portable.rows import Rows, UnsuitableRows, unsuitable_on_error
from crossload.portable.snapshot.writer import decode_inputs, named_values
from crossload.portable.uses import TooSlow, Use, outcome_of
from crossload.portable.worker.case_settings import is_adapters
from crossload.portable.worker.watching import CodeWatch

GENERATED, CALL = "generated", "call"
_SHORT_NAMES = {"np": "numpy", "pd": "pandas"}
#: CPU time for one use and for all of them. The reader has five times as much.
_SECONDS_FOR_A_USE, _SECONDS_FOR_ALL_USES = 1.5, 6.0


class Inputs(NamedTuple):
    #: "given", "recorded", "case", "generated", or "call" for an expression of `--call`.
    source: str
    value: Any


def choose_inputs(case: Case, model: Any) -> list[Inputs]:
    """In the writer: return the main inputs, and then the further ones."""
    given, found = case.given_rows, []
    first = case.inputs(model) if given else None
    if given and given.were_used:
        found.append(Inputs("given", first))
    elif given:
        gaps.report_gap("--inputs", "the plugin takes no inputs for such a file", Gap.LEFT_OUT)
    try:
        case.given_rows = case.recorded_rows()
        if case.given_rows:
            with gaps.discarded() if found else contextlib.nullcontext():
                found.append(Inputs("recorded", case.inputs(model)))
    except UnsuitableRows as error:
        gaps.report_gap("the rows that were saved with it", str(error), Gap.LEFT_OUT)
    case.given_rows = None
    if not found:
        source = GENERATED if is_adapters(case, "inputs") and not case.discover else "case"
        found.append(Inputs(source, first if given else case.inputs(model)))
    if found[0].source != GENERATED and is_adapters(case, "outputs"):
        found += [Inputs(GENERATED, one) for one in case.further_inputs(model, found[0].value)]
    return [*found, *calls_on(case, given)]


def calls_on(case: Case, rows: Rows | None) -> list[Inputs]:
    file = case.user_file.file if case.user_file else None
    calls = file.calls if file and not file.uses_contents else ()
    return [Inputs(CALL, [text, _rows_for(text, rows)]) for text in calls]


def stored_inputs(saved: Mapping[str, Any], folder: Path) -> list[Inputs]:
    """In the reader: return what `choose_inputs` did in the writer."""
    main = {"source": saved.get("inputs_source", "recorded"), "value": saved["inputs"]}
    every = (main, *saved.get("further_inputs", ()))
    return [Inputs(one["source"], decode_inputs(one["value"], folder)) for one in every]


def _rows_for(expression: str, rows: Rows | None) -> Any:
    if rows is None or "rows" not in expression:
        return None
    return rows.array() if rows.is_array else rows.lines() if rows.is_lines else rows.frame()


def _modules_in(expression: str) -> dict[str, Any]:
    """Those that it names, so that it needs no import."""
    nodes = [n.value for n in ast.walk(ast.parse(expression)) if isinstance(n, ast.Attribute)]
    found = {}
    for name in {node.id for node in nodes if isinstance(node, ast.Name)} - {"model", "rows"}:
        with contextlib.suppress(ImportError):
            found[name] = importlib.import_module(_SHORT_NAMES.get(name, name))
    return found


class Caller:
    def __init__(
        self, case: Case, model: Any, seed: Callable[[], None], is_watched: bool = True
    ) -> None:
        self._is_watched = is_watched
        self._case, self._model, self._seed = case, model, seed
        holder = case.holder_of_code(model) if is_watched else None
        self.watch = CodeWatch(holder, case.user_file.file if case.user_file else None)

    def outputs(self, inputs: Inputs, *, is_main: bool) -> list[tuple[str, Any]]:
        case = self._case
        self._seed()
        watching = self.watch.watching(is_given=inputs.source != GENERATED)
        with watching if self._is_watched else contextlib.nullcontext():
            if inputs.source == CALL:
                expression, rows = inputs.value
                holder = case.holder_of_code(self._model)
                names = {"model": self._model if holder is None else holder, "rows": rows}
                answer = eval(expression, {**_modules_in(expression), **names})
                if callable(answer):
                    raise UnsuitableRows("it gives a function; call that, as in model.name(rows)")
                return list(parts_of_answer(expression, answer))
            call = case.outputs if is_main else case.further_outputs
            return named_values(call(self._model, inputs.value))

    def outputs_in_writer(self, inputs: Inputs) -> list[tuple[str, Any]] | None:
        """For further inputs. Return None for those that the original does not take."""
        if inputs.source == CALL:
            try:
                with unsuitable_on_error():
                    return self.outputs(inputs, is_main=False)
            except UnsuitableRows as error:
                raise UnsuitableRows(f"--call {inputs.value[0]}: {error}") from None
        with contextlib.suppress(Exception):
            return self.outputs(inputs, is_main=False)
        return None

    def uses(
        self, announce: Callable[[str], None], saved: Sequence[str] | None = None
    ) -> dict[str, Any]:
        """The writer keeps those that work. The reader tries the `saved` ones that it still has."""
        factor, start, found = 1 if saved is None else 5, time.process_time(), {}
        report = functools.partial(gaps.report_gap, kind=Gap.LEFT_OUT)
        for use in self._offered():
            if saved is not None and use.name not in saved:
                continue
            announce(use.name)
            try:
                if time.process_time() - start > _SECONDS_FOR_ALL_USES * factor:
                    raise TooSlow
                outcome = outcome_of(use, _SECONDS_FOR_A_USE * factor)
            except TooSlow:
                report(use.name, "it takes too long to try")
                continue
            if saved is not None or "error" not in outcome:
                found[use.name] = outcome
            elif use.is_expected:
                report(use.name, f"it could not be tried in the writer ({outcome['error']})")
        return found

    def _offered(self) -> Iterator[Use]:
        self._seed()
        return iter(self._case.uses(self._model, may_train=not self.watch.has_own_code))
