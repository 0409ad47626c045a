"""`check` and `migrate` on files that torch 1.10 wrote, in the newest torch."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import crossload
from crossload.commands.inspect import inspect_file
from support import Project, copies_in, real_python

pytestmark = pytest.mark.integration

SCRIPT = Path(__file__).with_name("scripts") / "train.py"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("torch"), None)
    shutil.copy(SCRIPT, project.folder)
    project.execute(real_python("sb3_1.4"), "train.py")
    return project


def run(team, command, *arguments, status):
    reader = ["--python", real_python("torch_2.16"), "--script", "train.py"]
    team.crossload(command, *arguments, *reader, "--json", "out.json", status=status)
    return {Path(cell["case"]).stem: cell for cell in team.results("out.json")["cells"]}


def verdicts(cells):
    return {name: cell["verdict"] for name, cell in cells.items()}


def known_writer():
    """For the script's own modules, a guess would cost two more downloads of torch."""
    return "--from-python", real_python("sb3_1.4")


#: What vouches for the `forward` of the script's own modules.
CALLS = {
    "language": "--call=model(model.embedding.weight[:2].argsort())",
    "unused": "--call=model(model.body.weight)",
}


@pytest.fixture(scope="module")
def migrated(team):
    cells = run(team, "migrate", "models", "-o", "copies", *known_writer(), status=1)
    for name, call in CALLS.items():
        assert "it is your own code and ran only on derived inputs" in cells[name]["summary"]
        arguments = f"models/{name}.pt", "-o", "copies", *known_writer(), call
        cells.update(run(team, "migrate", *arguments, status=0))
    return cells


def test_the_writer_is_inferred_and_said_to_be(team):
    found = inspect_file(team.folder / "models/language.pt").versions["torch"]
    assert (found.version, found.stated) == (">=1.10,<1.12", False)


def test_the_default_load_and_the_trusted_one_are_judged_apart(team):
    names = ("images", "resized", "cyclic", "one_cycle", "script", "cuda")
    cells = run(team, "check", *(f"models/{name}.pt" for name in names), status=1)
    cells |= run(team, "check", "models/unused.pt", *known_writer(), CALLS["unused"], status=1)
    assert {name: cell.get("fallbacks", {}) for name, cell in cells.items()} == {
        **{n: {"trusted": "exact", "migrated": "exact"} for n in ("images", "one_cycle")},
        # A layer that `forward` never runs raises, an answer changes, and a scheduler is refused.
        **{n: {"trusted": "wrong", "migrated": "exact"} for n in ("unused", "resized", "cyclic")},
        "script": {},
        "cuda": {},
    }
    assert [name for name, cell in cells.items() if cell["verdict"] == "exact"] == ["cuda"]
    assert (
        'cuda:0: without that device, `torch.load` needs `map_location="cpu"`'
        in cells["cuda"]["next_step"]
    )
    assert ">=1.8,<1.12 is inferred" in cells["images"]["next_step"]
    assert cells["resized"]["writer"].startswith("torch_1.10.")  # its Upsample rules out 1.11
    assert "TorchScript" in cells["script"]["summary"]
    assert "--to state-dict" in cells["script"]["next_step"]


def test_with_no_writer_an_optimizers_own_tensors_are_found(team):
    save = (
        "import torch; model = torch.nn.Linear(2, 1); "
        "torch.save([model, torch.optim.Adam(model.parameters())], 'objects.pt')"
    )
    team.execute(real_python("sb3_1.4"), "-c", save)
    cell = run(team, "check", "objects.pt", "--from-python", sys.executable, status=1)["objects"]
    assert cell["fallbacks"]["trusted"] == "unverified"
    assert cell["fallback_results"]["trusted"]["checked"]["parameters"] == 4


def test_a_model_that_no_path_leads_to_does_not_pass_uncalled(team):
    save = """if True:
        import io, torch
        layer, saved = torch.nn.Linear(2, 1), io.BytesIO()
        torch.save(layer, saved)
        hidden = {"in_set": {layer}, "as_key": {layer: 1}, "as_bytes": [saved.getvalue()]}
        for name, value in hidden.items():
            torch.save({"weight": torch.ones(2), "other": value}, name + ".pt")
    """
    team.execute(real_python("sb3_1.4"), "-c", save)
    # A path does lead to a key, so that one is called, where there is a reference.
    for writer, as_key in ((real_python("sb3_1.4"), "exact"), (sys.executable, "unverified")):
        names = ("in_set.pt", "as_key.pt", "as_bytes.pt")
        cells = run(team, "check", *names, "--from-python", writer, status=1)
        found = [
            cell.get("fallbacks", {}).get("trusted", cell["verdict"]) for cell in cells.values()
        ]
        assert found == ["unverified", as_key, "unverified"], cells
        key = cells["as_key"]["fallback_results"]["trusted"]["checked"]
        assert bool(key.get("outputs")) == (as_key == "exact")


def test_only_what_was_verified_is_kept(team, migrated):
    others = {"demanding": "unverified", "scaler": "unverified", "script": "refused"}
    assert verdicts(migrated) == {**dict.fromkeys(migrated, "exact"), **others}
    assert {path.stem for path in copies_in(team.folder / "copies")} == migrated.keys() - others
    assert "args: Namespace became a dict" in migrated["cyclic"]["changes"]
    assert "GELU got the attribute approximate='none'" in migrated["unused"]["changes"]
    assert migrated["images"]["checked"]["outputs"]


def test_copies_work_with_no_crossload(team, migrated):
    options = "--to", "state-dict", "-o", "states", *known_writer()
    run(team, "migrate", "models/language.pt", *options, CALLS["language"], status=0)
    cells = run(team, "migrate", "models/script.pt", "models/objects.pt", *options, status=0)
    assert verdicts(cells) == {"objects": "exact", "script": "degraded"}
    team.execute(real_python("torch_2.16"), "train.py", "verify")


def test_weights_are_bit_identical_as_safetensors(team):
    names = ("language", "script", "one_cycle")
    options = "--to", "safetensors", "-o", "safe", *known_writer()
    run(team, "migrate", "models/language.pt", *options, CALLS["language"], status=0)
    run(team, "migrate", "models/script.pt", "models/one_cycle.pt", *options, status=0)
    for name, prefix in zip(names, ("", "", "model."), strict=True):
        before = crossload.load_parameters(team.folder / f"models/{name}.pt")
        after = crossload.load_parameters(team.folder / f"safe/{name}.safetensors")
        weights = [key for key in before if key.startswith(prefix)]
        assert weights
        assert all(before[key].tobytes() == after[key].tobytes() for key in weights)


def test_the_users_rows_are_used(team):
    np.save(team.folder / "rows.npy", np.arange(15).reshape(3, 5) % 11)
    arguments = ("models/language.pt", "models/unused.pt", "--inputs", "rows.npy", "-o", "rows")
    cells = run(team, "migrate", *arguments, *known_writer(), status=None)
    assert (cells["language"]["verdict"], cells["language"]["checked"]["inputs"]) == (
        "exact",
        "given",
    )
    assert cells["unused"]["verdict"] != "exact"
    reasons = {one["what"]: one["reason"] for one in cells["unused"]["unchecked"]}
    assert "for another of the models" in reasons["--inputs"]
    alone = run(team, "migrate", *arguments[1:], *known_writer(), status=None)["unused"]
    assert "refuses its shape [3, 5]" in alone["summary"] + alone["next_step"]


def test_newer_types_and_shards_are_read_and_migrated(team):
    team.execute(real_python("torch_2.16"), SCRIPT.with_name("newest.py"))
    values = team.results("values.json")
    for name in ("types.pt", "typed.safetensors"):
        found = crossload.load_parameters(team.folder / "newest" / name)
        for key, wanted in values.items():
            np.testing.assert_array_equal(found[key], np.array(wanted, found[key].dtype), key)
    cells = run(team, "migrate", "newest", "-o", "same", status=0)
    counts = {name: cell["checked"]["parameters"] for name, cell in cells.items()}
    assert counts == {"types": 9, "typed": 8, "shards": 2}
    assert crossload.load_parameters(team.folder / "same/shards").keys() == {"e5m2", "u64"}
