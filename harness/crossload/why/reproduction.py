"""A stand-alone reproduction for a bug report, tried before it is handed over."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from crossload.environments import disk
from crossload.environments.interpreters import clean_variables
from crossload.matrix.plan import NATIVE, Cell
from crossload.reaper import marked
from crossload.results import CellResult
from crossload.verdicts.snapshots import Snapshot
from crossload.why.bundling import Bundle
from crossload.why.laboratory import PYTHON, WORKING_TREE, Trial

_SECONDS = 300
_SAVE = '''"""Saves the model. Run it on Python {python}, with requirements-save.txt."""

{source}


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
    Path("seen.txt").write_text(look_at(case, model))


if __name__ == "__main__":
    import save  # so that pickles name this module, and not __main__

    save.main()
'''
_LOAD = '''"""Fails. Run it after save.py, on Python {python}, with requirements-load.txt."""

from pathlib import Path

from save import look_at, make_case

case = make_case()
model = case.{method}(Path("{file}"))
loaded = look_at(case, model)
'''
_COMPARISON = """saved = Path("seen.txt").read_text()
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
_OUTPUTS = """    for name, value in case.outputs(model, case.inputs(model)).items():
        seen.append((name, str(value)))
"""


def write_reproduction(
    cell: Cell, failure: CellResult, snapshot: Snapshot, writer: Trial, good: Trial, bad: Trial
) -> tuple[dict[str, str], bool]:
    """The files, and whether they were seen to pass with `good` and to fail with `bad`."""
    method = "load" if cell.loader == NATIVE else f"load_with_{cell.loader}"
    files: dict[str, str] = {}
    for looking, methods in _ways_to_look(failure, snapshot):
        bundle = Bundle(cell.case, {"build", "save", method, *methods})
        source = bundle.source
        used = {
            key: value
            for key, value in snapshot.remembered.items()
            if f"remembered[{key!r}]" in source
        }
        files = {
            "requirements-save.txt": _requirements(writer),
            "requirements-load.txt": _requirements(bad),
            "save.py": _SAVE.format(
                python=writer.versions[PYTHON],
                source=source
                if "from pathlib import Path" in source
                else f"from pathlib import Path\n{source}",
                class_name=bundle.class_name,
                remembered=f"\n    case.remembered = {used!r}" * bool(used),
                looking=looking,
                file=snapshot.file,
            ),
            "load.py": _LOAD.format(python=bad.versions[PYTHON], method=method, file=snapshot.file),
        }
        # Where merely looking fails, comparing would only add noise, such as a changed repr.
        for ending in ("", _COMPARISON):
            files["load.py"] += ending
            if _shows_the_failure(files, writer, good, bad):
                return files, True
    return files, False


def _ways_to_look(failure: CellResult, snapshot: Snapshot) -> Iterator[tuple[str, set[str]]]:
    """The shortest first."""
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
    yield _OUTPUTS, {"inputs", "outputs"}
    yield "    case.resume(model)\n", {"resume"}


def _requirements(trial: Trial) -> str:
    lines = [f"# Python {trial.versions[PYTHON]}; install with --no-deps where these conflict"]
    for name, version in sorted(trial.versions.items()):
        if name != PYTHON and not disk.is_companion(name):
            lines.append(
                f"# and {name} from {version}" if version == WORKING_TREE else f"{name}=={version}"
            )
    return "\n".join(lines) + "\n"


def _shows_the_failure(files: dict[str, str], writer: Trial, good: Trial, bad: Trial) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in files.items():
            Path(scratch, name).write_text(text, encoding="utf-8")

        def passes(trial: Trial, *arguments: str) -> bool:
            assert trial.environment is not None
            command = [str(trial.environment.executable), "-B", *arguments]
            try:
                ended = subprocess.run(
                    command,
                    cwd=scratch,
                    env=marked(clean_variables()),
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_SECONDS,
                )
            except subprocess.TimeoutExpired:
                return False
            return ended.returncode == 0

        is_sound = passes(writer, "save.py") and passes(good, "load.py")
        return is_sound and passes(bad, "-c", "import save") and not passes(bad, "load.py")
