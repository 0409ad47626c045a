"""Judge the label `contrib`, and `migrate` on the same models, by a ground truth.

python benchmarks/contrib_label.py FOLDER RESULTS.json

The results are those of `crossload run -m contrib`. FOLDER keeps the models and their copies.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from sklearn_label import python_of

PLAIN = Path(__file__).with_name("contrib_plain.py")
READER = "contrib_2026"


def plain(environment: str, *arguments: object) -> dict[str, str]:
    command = [python_of(environment), "-B", PLAIN, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output or "{}")


def migrate(writer: str, models: Path, copies: Path) -> dict[str, str]:
    """Return each file's verdict."""
    verdicts = {}
    for kind in filter(Path.is_dir, models.iterdir()):
        rows, report = kind.with_suffix(".csv"), copies / "report.json"
        files, inputs = [kind], ["--inputs", rows] if rows.exists() else []
        for options in (inputs, []):  # a sampler may refuse rows, and says to leave them out
            command = [sys.executable, "-m", "crossload", "migrate", *files, *options]
            command += ["--from-python", python_of(writer), "--python", python_of(READER)]
            command += ["-o", copies / kind.name, "--json", report]
            subprocess.run(command, capture_output=True)
            cells = json.loads(report.read_bytes())["cells"]
            verdicts.update({Path(cell["case"]).stem: cell["verdict"] for cell in cells})
            files = [kind / Path(c["case"]).name for c in cells if c["verdict"] == "error"]
            if not files:
                break
    return verdicts


def main(folder: Path, results: Path) -> None:
    cells = [c for c in json.loads(results.read_bytes())["cells"] if c["loader"] == "native"]
    totals: Counter[str] = Counter()
    for writer in sorted({cell["writer"] for cell in cells}):
        own = {c["case"].removeprefix("contrib_"): c for c in cells if c["writer"] == writer}
        models, copies = folder / writer, folder / f"{writer}_copies"
        if not models.exists():
            plain(writer, "save", models)
        copies.mkdir(exist_ok=True)
        verdicts = migrate(writer, models, copies)
        faults, of_copies = plain(READER, "load", models), plain(READER, "load", models, copies)
        counts: Counter[str] = Counter()
        for name, fault in faults.items():
            verdict, of_copy = own[name]["verdict"], of_copies.get(name)
            found = {
                "models": True,
                "broken": fault,
                "BROKEN AND EXACT": fault and verdict == "exact",
                "healthy and failing": not fault and verdict not in ("exact", "degraded"),
                "broken, with a sound copy": fault and of_copy == "",
                "broken, with a copy": fault and of_copy is not None,
                "broken, with no copy": fault and of_copy is None,
                "copies": of_copy is not None,
                "BROKEN COPIES THAT ARE EXACT": of_copy and verdicts[name] == "exact",
                "broken copies that are degraded": of_copy and verdicts[name] != "exact",
            }
            counts.update(key for key, holds in found.items() if holds)
            if of_copy or found["BROKEN AND EXACT"] or found["healthy and failing"]:
                print(f"  {name}: {verdict}, copy {verdicts[name]}; {of_copy or fault}")
        print(writer, dict(counts), flush=True)
        totals.update(counts)
    print("in all", dict(totals))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
