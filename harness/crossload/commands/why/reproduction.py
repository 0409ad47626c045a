"""Write a stand-alone reproduction for a bug report, and check that it shows the failure."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crossload.commands.why.bundling import Bundle
from crossload.commands.why.experiments import Trial
from crossload.commands.why.versions import (
    PYTHON,
    is_from_source,
    is_gpu_runtime,
    packages_in,
    variables_in,
)
from crossload.environments.commands import clean_variables, run_command
from crossload.environments.executable_stack import (
    SETTING,
    TUNABLE,
    VARIABLE,
    needs_executable_stack,
)
from crossload.matrix.cases import CaseSource
from crossload.matrix.plan import Cell
from crossload.portable.estimators.fitting import rows_as, target_as
from crossload.portable.protocol import NATIVE
from crossload.portable.snapshot.writer import decode_inputs
from crossload.reaper import marked
from crossload.results import CellResult
from crossload.storage.temporary import temporary_folder
from crossload.verdicts.snapshots import Snapshot

_SECONDS = 300
_SAVE = '''"""Saves the model. Run it on Python {python}, with requirements-save.txt."""

{prelude}{source}{variant}


def make_case():
    case = {class_name}(){remembered}
    return case


def look_at(case, model):
    seen = []
{looking}    return repr(seen)


def main():
    case = make_case()
    model = case.build()
    case.save(model, Path("{file}"))
    Path("seen.txt").write_text(look_at(case, model), "utf-8")


if __name__ == "__main__":
    import save  # so that pickles name this module, and not __main__

    save.main()
'''
_LOAD = '''"""Fails. Run it after save.py, on Python {python}, with requirements-load.txt."""

{prelude}from pathlib import Path

from save import look_at, make_case

case = make_case()
model = case.{method}(Path("{file}"))
loaded = look_at(case, model)
'''
_RESTART = f"""import os
import sys

# A library here asks for an executable stack, which glibc 2.41 and later allow only at start-up.
_tunables = os.environ.get("{VARIABLE}", "")
if sys.platform == "linux" and "{TUNABLE}=" not in _tunables:
    os.environ["{VARIABLE}"] = (_tunables + ":{SETTING}").lstrip(":")
    os.execv(sys.executable, [sys.executable] + sys.argv)

"""
_VARIABLES = """import os
import subprocess
import sys

# Some variables count only if they are set when Python starts.
_variables = {variables!r}
if __name__ == "__main__" and any(os.environ.get(n) != v for n, v in _variables.items()):
    sys.exit(subprocess.call([sys.executable] + sys.argv, env=dict(os.environ, **_variables)))

"""
_COMPARISON = """saved = Path("seen.txt").read_text("utf-8")
assert loaded == saved, "saved " + saved + ", but loaded " + loaded
"""
_FIELDS = """    for name in {names!r}:
        value = {source}.get(name)
        seen.append((name, str(value(0.5) if callable(value) else value)))
"""
_PARAMETERS = """    for name in {names!r}:
        value = dict(case.parameters(model)).get(name)
        seen.append((name, value.tolist() if hasattr(value, "tolist") else value))
"""
_OUTPUTS = """    for name, value in case.outputs(model, {inputs}).items():
        seen.append((name, str(value)))
"""
_ESTIMATOR = """


import fnmatch
import pickle


class {case}({case}):
    def inputs(self, model):
        return {rows}

    def build(self):
        from {module} import {name}

        given = {{"random_state": 0}}
        for pattern in sorted(self.arguments, key=lambda pattern: pattern == "{name}"):
            if fnmatch.fnmatchcase("{name}", pattern) or pattern.endswith(".{name}"):
                given.update(self.arguments[pattern])
        model = {name}(**{{name: given[name] for name in {given!r}}}, **{moved!r})
        model.fit(self.inputs(model), {target})
        return model

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model))

    def load(self, path):
        return pickle.loads(path.read_bytes())

    def outputs(self, model, rows):
        names = [name for name in ("predict", "predict_proba", "transform") if hasattr(model, name)]
        return {{name: getattr(model, name)(rows) for name in names}}"""
_RECORDED = "    from inputs import INPUTS\n\n"


def write_reproduction(
    cell: Cell,
    failure: CellResult,
    snapshot: Snapshot,
    writer: Trial | None,
    good: Trial,
    bad: Trial,
) -> tuple[dict[str, str], bool]:
    """The files, and whether they were seen to pass with `good` and to fail with `bad`.

    Without a writer, each of the two saves its own file.
    """
    method = "load" if cell.loader == NATIVE else f"load_with_{cell.loader}"
    environments = filter(None, (trial.environment for trial in (writer or bad, good, bad)))
    must_restart = any(map(needs_executable_stack, environments))
    files: dict[str, str] = {}
    inputs = inputs_source(snapshot)
    for looking, methods in _probes(failure, snapshot, has_inputs=inputs is not None):
        recipe = snapshot.remembered.get("recipe") if cell.case.discover else None
        if recipe and methods - {"inputs", "outputs"}:
            continue
        wanted = {"data", "arguments"} if recipe else {"build", "save", method, *methods}
        bundle = Bundle(cell.case, wanted)
        variant = _estimator(bundle, recipe) if recipe else _variant(cell.case, bundle.class_name)
        if bundle.needs_plugins and methods != {"resume"}:  # the last is kept in any case
            continue
        source = bundle.source
        used = {
            key: value
            for key, value in snapshot.remembered.items()
            if f"remembered[{key!r}]" in source
        }
        if "from pathlib import Path" not in source:
            source = f"from pathlib import Path\n{source}"
        good_files, files = (
            {
                "requirements-save.txt": _requirements(writer or reader),
                "requirements-load.txt": _requirements(reader),
                "save.py": _SAVE.format(
                    python=(writer or reader).versions[PYTHON],
                    prelude=_variables(writer or reader) + (_RESTART if must_restart else ""),
                    source=source,
                    variant=variant,
                    class_name=bundle.class_name,
                    remembered=f"\n    case.remembered = {used!r}" if used else "",
                    looking=looking,
                    file=snapshot.file,
                ),
                "load.py": _LOAD.format(
                    python=reader.versions[PYTHON],
                    prelude=_variables(reader),
                    method=method,
                    file=snapshot.file,
                ),
                **({"inputs.py": inputs} if inputs and _RECORDED in looking else {}),
            }
            for reader in (good, bad)
        )
        # If reading the values already fails, a comparison only adds noise, such as a changed repr.
        for ending in ("", _COMPARISON):
            files["load.py"] += ending
            good_files["load.py"] += ending
            if _shows_the_failure(good_files, files, writer, good, bad):
                return files, True
    return files, False


def _variables(trial: Trial) -> str:
    variables = variables_in(trial.versions)
    return _VARIABLES.format(variables=variables) if variables else ""


def _estimator(bundle: Bundle, recipe: dict[str, Any]) -> str:
    """What the adapter of `discover` does for this one estimator."""
    module, _, name = recipe["class"].partition(":")
    return _ESTIMATOR.format(
        case=bundle.class_name,
        module=module,
        name=name,
        rows=f"{bundle.include(rows_as)}({recipe['rows']!r}, self.data()[0])",
        target=f"{bundle.include(target_as)}({recipe['target']!r}, self.data()[1])",
        given=recipe["given"],
        moved=recipe["moved"],
    )


def _variant(case: CaseSource, class_name: str) -> str:
    if case.variant is None:
        return ""
    settings = {**case.settings, "name": case.name, "variant": case.variant}
    return "\n\n" + "".join(f"\n{class_name}.{key} = {value!r}" for key, value in settings.items())


def _probes(
    failure: CellResult, snapshot: Snapshot, has_inputs: bool
) -> Iterator[tuple[str, set[str]]]:
    """Code that may show the failure, and the case's methods that it calls; shortest first."""
    if failure.stage == "load":
        yield "", set()
    fields, parameters = (
        list(dict.fromkeys(d.name for d in failure.differences if d.kind.endswith(kind)))[:3]
        for kind in ("field", "parameter")
    )
    if failure.stage in ("functions", "fields"):
        fields += [name for name in snapshot.fields or () if failure.summary.endswith(f" {name}")]
    if fields:
        yield _FIELDS.format(names=fields, source="vars(model)"), set()
        yield _FIELDS.format(names=fields, source="case.fields(model)"), {"fields"}
    if parameters:
        yield _PARAMETERS.format(names=parameters), {"parameters"}
    yield _OUTPUTS.format(inputs="case.inputs(model)"), {"inputs", "outputs"}
    if has_inputs:
        yield _RECORDED + _OUTPUTS.format(inputs="INPUTS"), {"outputs"}
    yield "    case.resume(model)\n", {"resume"}


def _requirements(trial: Trial) -> str:
    lines = [f"# Python {trial.versions[PYTHON]}; install with --no-deps where these conflict"]
    for name, version in sorted(packages_in(trial.versions).items()):
        if not is_gpu_runtime(name):
            lines.append(
                f"# and {name} from {version}" if is_from_source(version) else f"{name}=={version}"
            )
    return "\n".join(lines) + "\n"


def _shows_the_failure(
    good_files: dict[str, str], files: dict[str, str], writer: Trial | None, good: Trial, bad: Trial
) -> bool:
    with temporary_folder() as scratch:

        def passes(trial: Trial, texts: dict[str, str], script: str) -> bool:
            assert trial.environment is not None
            for name, text in {
                **texts,
                "only_import.py": _variables(trial) + "import save",
            }.items():
                Path(scratch, name).write_text(text, encoding="utf-8")
            command = [str(trial.environment.executable), script]
            variables = marked({**clean_variables(), "PYTHONDONTWRITEBYTECODE": "1"})
            try:
                ended = run_command(command, cwd=scratch, variables=variables, timeout=_SECONDS)
            except subprocess.TimeoutExpired:
                return False
            return ended.returncode == 0

        return (
            passes(writer or good, good_files, "save.py")
            and passes(good, good_files, "load.py")
            and passes(bad, files, "only_import.py" if writer else "save.py")
            and not passes(bad, files, "load.py")
        )


#: More would not suit a bug report.
_MOST_BYTES = 1_000_000


def inputs_source(snapshot: Snapshot) -> str | None:
    """A module that defines `INPUTS`. None if there are none, or they are no small arrays."""
    arrays = _arrays_in(snapshot.inputs)
    is_plain = all(node.get("library") in ("numpy", "bytes") for node in arrays)
    if snapshot.inputs is None or not is_plain or sum(a["size"] for a in arrays) > _MOST_BYTES:
        return None
    value = decode_inputs(snapshot.inputs, Path(snapshot.folder))
    imports = "from math import inf, nan\n" + ("\nimport numpy\n" if arrays else "")
    return f"{imports}\nINPUTS = {_literal(value)}\n"


def _arrays_in(node: Any) -> list[dict[str, Any]]:
    if not isinstance(node, dict):
        return []
    inside = [array for item in node.get("items", ()) for array in _arrays_in(item)]
    return [node] if node["type"] in ("array", "table", "objects") else inside


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, tuple):
        return "(" + "".join(f"{_literal(item)}, " for item in value) + ")"
    if hasattr(value, "dtype"):
        items = value.astype(str) if value.dtype.kind in "mM" else value
        return f"numpy.array({items.tolist()!a}, {str(value.dtype)!r})"
    return ascii(value)
