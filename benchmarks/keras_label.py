"""Judge the label `keras` by a ground truth, and measure `check` and `migrate` on Keras files.

python benchmarks/keras_label.py truth FOLDER RESULTS.json [WRITER [PATTERN]]
python benchmarks/keras_label.py speed FOLDER
python benchmarks/keras_label.py memory FOLDER

The results are those of `crossload run -m keras`. FOLDER keeps the models and their copies.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measuring import CROSSLOAD, MEGABYTE, measure, measure_command
from sklearn_label import python_of

PLAIN = Path(__file__).with_name("keras_plain.py")
READER = "keras_3.16"


def plain(environment: str, *arguments: object) -> list[str | Path]:
    return [python_of(environment), "-B", PLAIN, *map(str, arguments)]


def run(command: list[str | Path]) -> dict[str, str]:
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1]) if "load" in command else {}


def truth(folder: Path, results: str, only: str = "", pattern: str = ".") -> None:
    cells = [c for c in json.loads(Path(results).read_bytes())["cells"] if c["loader"] == "native"]
    totals: Counter[str] = Counter()
    for writer in [only] if only else sorted({cell["writer"] for cell in cells}):
        natives = {c["case"][6:]: c["verdict"] for c in cells if c["writer"] == writer}
        models, copies, report = (folder / f"{writer}{end}" for end in ("", ".copies", ".json"))
        if not models.exists():
            run(plain(writer, "save", models, pattern))
        options = ["--python", python_of(READER), "--from-python", python_of(writer)]
        command = [*CROSSLOAD, "migrate", models, "-o", copies, "--json", report, *options]
        subprocess.run(command, capture_output=True)
        made = {Path(c["case"]).stem: c for c in json.loads(report.read_bytes())["cells"]}
        faults, of_copies = (
            run(plain(READER, "load", models)),
            run(plain(READER, "load", models, copies)),
        )
        counts: Counter[str] = Counter()
        for name, fault in faults.items():
            has_copy, is_lambda = of_copies[name] != "absent", name.endswith("_Lambda")
            found = {
                "files": True,
                "broken": fault,
                "BROKEN AND EXACT": fault and natives[name] == "exact",
                "healthy and failing": not fault and natives[name] not in ("exact", "degraded"),
                "without a Lambda": not is_lambda,
                "without a Lambda, with a copy": has_copy and not is_lambda,
                f"copies that are {made[name]['verdict']}": has_copy,
                "BROKEN COPIES": has_copy and of_copies[name],
            }
            counts.update(key for key, holds in found.items() if holds)
            if of_copies[name] or found["BROKEN AND EXACT"] or found["healthy and failing"]:
                said = f"{made[name]['verdict']}, {made[name]['summary'][:150]}"
                print(f"  {name}: {natives[name]}, {fault}; copy {of_copies[name]}: {said}")
        print(writer, dict(counts), flush=True)
        totals.update(counts)
    print("in all", dict(totals))


def speed(folder: Path) -> None:
    writer, models = "tf_2.15", folder / "fifty"
    if not models.exists():
        run(plain(writer, "save", models, "^h5_[A-M]"))
        for path in sorted(models.iterdir())[50:]:
            path.unlink()
    check = ["check", models, "--python", python_of(READER), "--no-cache"]
    measure(*check, statuses=(0, 1))  # builds the writer
    for _ in range(3):
        sides = (plain(writer, "answer", models), plain(READER, "load", models))
        baseline = sum(measure_command(side).seconds for side in sides)
        seconds = measure(*check, statuses=(0, 1)).seconds
        print(f"check {seconds:.1f} s, plain {baseline:.1f} s, ratio {seconds / baseline:.2f}")


def memory(folder: Path) -> None:
    for name, options in (("large.h5", []), ("large.h5", ["--to", "keras"]), ("saved", [])):
        peaks = []
        for megabytes in (0, 500):  # the first shows TensorFlow's own memory
            path = folder / f"{megabytes}_{name}"
            if not path.exists():
                run(plain("tf_2.15", "large", path, megabytes))
            out = tempfile.mkdtemp(dir=folder)
            found = measure(
                "migrate",
                path,
                "-o",
                out,
                "--python",
                python_of(READER),
                "--no-cache",
                *options,
                statuses=(0, 1),
            )
            assert "Verified and written: 1" in found.output, found.output
            shutil.rmtree(out)
            peaks.append(found)
        size = sum(one.stat().st_size for one in (path, *path.rglob("*"))) / MEGABYTE
        above = peaks[1].worker - peaks[0].worker
        print(
            f"{name} {' '.join(options)}: {size:.0f} MB; {above} MB above {peaks[0].worker} MB, "
            f"{above / size:.1f} times; controller {found.controller} MB; {found.seconds:.0f} s"
        )


if __name__ == "__main__":
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    {"truth": truth, "speed": speed, "memory": memory}[sys.argv[1]](
        Path(sys.argv[2]).absolute(), *sys.argv[3:]
    )
