"""With golden models as people's own files, and the store that `tox` uses."""

import base64
import json
import os
import shutil
import signal
import sys
import zipfile

import pytest

from crossload import load_parameters
from crossload.storage import folder_digest
from support import (
    REPOSITORY,
    Project,
    copies_in,
    finish,
    golden_file,
    members_of,
    real_python,
    run_script,
    wait_for,
    write_library,
    zipped,
)

pytestmark = pytest.mark.mostly_integration

CASES = ("ppo", "a2c", "dqn", "sac", "td3", "ppo_dict", "ppo_gsde", "ppo_lambda_schedule")
PARTS = ("vecnormalize", "replay_buffer", "policy_alone")


@pytest.fixture
def team(tmp_path):
    return Project(tmp_path / "team", store=None)


def add(project, name, source):
    (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(golden_file(source), project.folder / name)


def carry(project, command, *arguments, reader="contrib_2.9", writer=None, **options):
    given = [
        "--python",
        real_python(reader),
        *(["--from-python", real_python(writer)] if writer else []),
    ]
    output = project.crossload(command, *arguments, *given, "--json", "out.json", "-v", **options)
    return output, {cell["case"]: cell for cell in project.results("out.json")["cells"]}


def verdicts(cells):
    return {name: cell["verdict"] for name, cell in cells.items()}


@pytest.mark.sweep
def test_old_files_of_every_kind_share_one_rebuilt_environment_and_migrate(team):
    for case in (*CASES, *PARTS):
        add(team, f"models/{case}{golden_file(f'sb3_1.2/{case}').suffix}", f"sb3_1.2/{case}")
    with zipfile.ZipFile(golden_file("sb3_1.2/ddpg")) as archive:
        archive.extractall(team.folder / "models/deep/unzipped")
    team.write("models/notes.txt", "no model")
    (team.folder / "models/logs.zip").write_bytes(zipped({"a.csv": "", "b.csv": ""}))
    team.write("models/lfs.zip", "version https://git-lfs.github.com/spec/v1")
    originals = folder_digest(team.folder / "models")

    output, cells = carry(team, "check", "models", status=2)
    assert verdicts(cells).pop("logs.zip") == "skipped"
    assert (cells["lfs.zip"]["verdict"], cells["lfs.zip"]["next_step"]) == (
        "error",
        "Run `git lfs pull`.",
    )
    models = {name: cell for name, cell in cells.items() if name not in ("lfs.zip", "logs.zip")}
    assert set(verdicts(models).values()) == {"obscure"}
    assert len(models) == output.count("`crossload migrate") == 12
    assert all("`crossload migrate" in cell["next_step"] for cell in models.values())
    assert len({cell["writer"] for cell in models.values()}) == 1

    _, cells = carry(team, "migrate", "models", "-o", "new", status=2)
    assert {name: cells[name]["verdict"] for name in models} == dict.fromkeys(models, "exact")
    assert (
        "learning_rate is rebuilt as a line from 0.00101 to 1e-05"
        in cells["ppo_lambda_schedule.zip"]["changes"]
    )
    assert folder_digest(team.folder / "models") == originals
    old, new = (load_parameters(team.folder / side / "sac.zip") for side in ("models", "new"))
    assert {n: a.tobytes() for n, a in old.items()} == {n: a.tobytes() for n, a in new.items()}
    assert (team.folder / "new/deep/unzipped.zip").is_file()


@pytest.mark.sweep  # it builds a torch that no other test needs
def test_contrib_her_shared_layers_and_functions(team):
    run_script(team, "contrib_1.7", "save_agents.py", "old")
    output, cells = carry(team, "migrate", "old", "-o", "new", writer="contrib_1.7", status=1)
    expected = dict.fromkeys(cells, "exact")
    expected.update(dict.fromkeys(["shared.zip", "all_shared.zip"], "degraded"))
    expected.update(dict.fromkeys(["harder/curve.zip", "harder/activation.zip"], "refused"))
    assert verdicts(cells) == expected, output
    assert len(cells) == 16
    assert (
        "policy_kwargs.activation_fn is a pickled function"
        in cells["harder/activation.zip"]["summary"]
    )
    assert "--approximate" in cells["harder/curve.zip"]["summary"]
    assert "--adopt-bounds" in cells["CartPole-v1.zip"]["next_step"]
    assert sorted(path.name for path in (team.folder / "new/harder").iterdir()) == [
        "her.zip",
        "steps.zip",
    ]
    script = REPOSITORY / "tests/scripts/load_agents.py"
    loaded = team.execute(real_python("contrib_2.9"), script, "old", "new")  # with no crossload
    assert [line.split()[1] for line in loaded.splitlines()] == ["0"] * 12

    chosen = [
        "old/harder/activation.zip",
        "old/harder/curve.zip",
        "old/CartPole-v1.zip",
        "--approximate",
        "--adopt-bounds",
    ]
    setting = ["--set", "policy_kwargs.activation_fn=torch.nn:ReLU", "-o", "set"]
    _, cells = carry(team, "migrate", chosen[0], *setting, writer="contrib_1.7")
    assert verdicts(cells) == {"activation.zip": "exact"}
    _, cells = carry(
        team,
        "migrate",
        *chosen,
        "--set",
        "activation_fn=torch.nn:ELU",
        "-o",
        "more",
        writer="contrib_1.7",
        status=1,
    )
    assert verdicts(cells) == {
        "CartPole-v1.zip": "degraded",
        "harder/activation.zip": "wrong",
        "harder/curve.zip": "degraded",
    }
    assert not (team.folder / "more/harder/activation.zip").exists()
    assert "largest error of 5.1" in cells["harder/curve.zip"]["changes"][0]
    learns = (
        "import gymnasium, stable_baselines3 as sb3\n"
        "sb3.PPO.load('more/CartPole-v1', gymnasium.make('CartPole-v1')).learn(16)"
    )
    team.execute(real_python("contrib_2.9"), "-W", "error", "-c", learns)


@pytest.mark.sweep
def test_files_from_before_versions_were_written_down(team):
    run_script(team, "sb3_0.8", "save_agents.py", "old")
    output, cells = carry(team, "migrate", "old", "-o", "new")
    shared = dict.fromkeys(["shared.zip", "all_shared.zip"], "degraded")
    assert verdicts(cells) == {**dict.fromkeys(cells, "exact"), **shared}, output
    assert len(cells) == 6


def test_check_finds_the_same_model_and_the_crash(team):
    add(team, "runs/1/model.zip", "sb3_2.7/ppo")
    add(team, "runs/2/model.zip", "sb3_2.7/ppo_lambda_schedule")
    _, cells = carry(team, "check", "runs/*/model.zip", writer="sb3_2.7")
    assert verdicts(cells) == {"1/model.zip": "exact", "2/model.zip": "exact"}
    add(team, "crashes.zip", "sb3_2.6/ppo")
    old = ["--from-python", real_python("sb3_2.6")]
    active = {"PATH": os.pathsep.join([str(real_python("sb3_2.9").parent), os.environ["PATH"]])}
    assert "crashes: SIGSEGV" in team.crossload("check", "crashes", *old, status=1, **active)
    assert "crashes: SIGSEGV" in team.crossload(
        "check", "crashes", *old, "-c", REPOSITORY, "-e", "sb3_2.9", status=1
    )


def test_without_a_reference_nothing_is_exact_and_nothing_is_kept(team):
    add(team, "ppo.zip", "sb3_2.9/ppo")
    add(team, "weights.pt", "sb3_2.9/torch_state_dict")
    output, cells = carry(team, "check", ".", writer="sb3_1.2", status=1)
    assert verdicts(cells) == {"ppo.zip": "unverified", "weights.pt": "exact"}, output
    assert cells["ppo.zip"]["unverified"]
    assert "--from-python" in cells["ppo.zip"]["next_step"]
    _, cells = carry(team, "migrate", "ppo.zip", "-o", "new", writer="sb3_1.2", status=1)
    assert verdicts(cells) == {"ppo.zip": "unverified"}
    assert not (team.folder / "new").exists()


def test_every_kind_can_be_held_against_its_own_contents(team):
    kinds = (*PARTS, "sac", "torch_bfloat16", "torch_optimizer_scheduler", "torch_state_dict")
    for case in kinds:
        add(team, f"models/{case}", f"sb3_2.9/{case}")
    add(team, "models/crashes", "sb3_2.6/ppo")
    no_library = ["--from-python", sys.executable, "--python", real_python("sb3_2.9")]
    output = team.crossload("check", "models", *no_library, "--json", "out.json", status=1)
    cells = {cell["case"]: cell for cell in team.results("out.json")["cells"]}
    expected = {kind: "exact" if kind.startswith("torch") else "unverified" for kind in kinds}
    assert verdicts(cells) == {**expected, "crashes": "crashed"}, output
    for name, cell in cells.items():
        assert cell.get("unverified", False) == (not name.startswith("torch"))


@pytest.mark.sweep
def test_a_package_is_supplied_to_the_writer(team):
    with zipfile.ZipFile(golden_file("sb3_1.2/a2c")) as archive:
        data = json.loads(archive.read("data"))
    data["note"] = {":serialized:": base64.b64encode(b"ctoy\nLine\n.").decode()}
    members = {**members_of(golden_file("sb3_1.2/a2c")), "data": json.dumps(data)}
    (team.folder / "a2c.zip").write_bytes(zipped(members))
    library = Project(team.folder / "library", store=None)
    write_library(library, "1.0")
    assert "needs the package toy" in carry(team, "check", "a2c.zip", status=1)[0]
    _, cells = carry(team, "check", "a2c.zip", "--with", "./library", status=1)
    assert "unverified" not in cells["a2c.zip"]


def test_an_unknown_module_is_named_then_supplied_and_sees_no_secret(team):
    add(team, "cnn.zip", "sb3_1.4/ppo_cnn")
    output, _ = carry(team, "check", "cnn.zip", status=1)
    assert "Install crossload_cases in the reader, or give --path DIR" in output
    source = (REPOSITORY / "matrix/cases/sb3_policies.py").read_text()
    extractor = source[source.index("class TinyCnn") : source.index("class Cnn")]
    seen = f"pathlib.Path({str(team.folder / 'seen')!r}).write_text"
    # As bytes: a model whose code reads a withheld variable by name is unverified.
    told = "[os.getcwd(), {k.decode(): v.decode() for k, v in os.environb.items()}]"
    tells = f"import json, os, pathlib\n{seen}(json.dumps({told}))\n"
    team.write(
        "code/crossload_cases/sb3_policies.py",
        tells + source[: source.index("from crossload")] + extractor,
    )
    _, cells = carry(
        team,
        "migrate",
        "cnn.zip",
        "-o",
        "new",
        "--path",
        "code",
        writer="sb3_1.4",
        API_TOKEN="secret",
    )
    assert verdicts(cells) == {"cnn.zip": "exact"}
    folder, variables = json.loads(team.read("seen"))
    assert "API_TOKEN" not in variables
    assert "scratch" in folder
    assert "scratch" in variables["HOME"]


@pytest.mark.sweep
def test_outputs_are_kept_and_an_interrupted_run_carries_on(team):
    members = members_of(golden_file("sb3_1.4/a2c"))
    for number in range(44):
        team.write(f"models/{number}.zip", "").write_bytes(
            zipped({**members, "note": f"{team.folder}{number}"})
        )
    team.write("new/7.zip", "mine")
    pythons = ["--python", real_python("contrib_2.9"), "--from-python", real_python("sb3_1.4")]
    run = team.start_crossload("migrate", "models", "-o", "new", *pythons)
    wait_for((team.folder / "new/1.zip").exists)
    run.send_signal(signal.SIGKILL)
    finish(run, -9)
    output, cells = carry(team, "migrate", "models", "-o", "new", writer="sb3_1.4", status=2)
    assert "new/7.zip exists, and is left as it is" in output
    assert team.read("new/7.zip") == "mine"
    assert cells["1.zip"]["is_earlier_copy"]
    assert "is_earlier_copy" not in cells["9.zip"]
    carry(team, "migrate", "models", "-o", "new", "--replace", writer="sb3_1.4")
    assert sorted(path.name for path in copies_in(team.folder / "new")) == sorted(cells)

    before = folder_digest(team.folder / "models")
    assert (
        "would replace the original"
        in carry(team, "migrate", "models", "-o", "models", "--replace", status=2)[0]
    )
    assert folder_digest(team.folder / "models") == before


def test_two_files_never_share_a_copy(team):
    add(team, "models/model.zip", "sb3_2.9/ppo")
    add(team, "models/a/other.zip", "sb3_2.9/a2c")
    add(team, "models/b/other.zip", "sb3_2.9/ppo")
    with zipfile.ZipFile(golden_file("sb3_2.9/a2c")) as archive:
        archive.extractall(team.folder / "models/model")
    (team.folder / "new/a").mkdir(parents=True)
    (team.folder / "new/b").symlink_to("a")
    arguments = ["migrate", "models", "-o", "new", "--replace"]
    output, cells = carry(team, *arguments, reader="sb3_2.9", writer="sb3_2.9", status=2)
    assert output.count("would both be") == len(cells) == 4
    assert not list((team.folder / "new").rglob("*.zip"))


def test_no_copy_is_kept_of_a_model_whose_outputs_never_vary(team):
    script = """
        import stable_baselines3 as sb3
        model = sb3.PPO("MlpPolicy", "CartPole-v1", seed=0)
        model.save("live.zip")
        for parameter in model.policy.parameters():
            parameter.data.zero_()
        model.save("dead.zip")
    """
    team.execute(real_python("sb3_2.9"), team.write("save.py", script))
    arguments = ["migrate", ".", "-o", "new", "--set", "gamma=0.99", "--set", "ma=1"]
    output, cells = carry(team, *arguments, reader="sb3_2.9", writer="sb3_2.9", status=1)
    assert verdicts(cells) == {"dead.zip": "unverified", "live.zip": "exact"}, output
    assert [path.name for path in copies_in(team.folder / "new")] == ["live.zip"]
    assert "Verified and written: 1" in output
    assert team.results("out.json")["notes"] == ["--set ma was used for no copy."]


def test_a_checkpoint_is_exact_only_if_all_of_it_was_compared(team):
    script = """
        import collections, torch
        layer = torch.nn.Linear(2, 3)
        data = {
            "model": layer.state_dict(), "a.b": torch.ones(1), "a": {"b": torch.zeros(1)},
            1: [0.5, None, b"x"], "1": (layer.weight, [torch.ones(2).bfloat16()]),
            "counts": collections.Counter([3, 3]), "size": torch.Size([2]), "empty": {},
            "type": torch.float16, "device": torch.device("cpu"), "nan": float("nan"),
        }
        torch.save(data, "data.pt")
        hidden = {"c.d": {"e": 1}, "c": {"d": {"e": torch.ones(3)}}, 2: torch.ones(4), "2": 5}
        torch.save({**data, **hidden, "sparse": torch.eye(2).to_sparse()}, "sparse.pt")
        torch.save(layer, "module.pt")
    """
    team.execute(real_python("sb3_1.4"), team.write("save.py", script))
    output, cells = carry(team, "check", ".", reader="sb3_1.4")
    assert verdicts(cells) == dict.fromkeys(("data.pt", "sparse.pt", "module.pt"), "exact"), output
    assert cells["data.pt"]["checked"]["parameters"] == 6
    assert cells["data.pt"]["unchecked"] == []
    assert cells["sparse.pt"]["checked"]["parameters"] == 9
    assert cells["module.pt"]["checked"]["outputs"]
    # With no torch to read them as they were saved, only the plain data can be vouched for.
    no_library = ["--from-python", sys.executable, "--python", real_python("sb3_1.4")]
    output = team.crossload("check", ".", "-v", *no_library, "--json", "out.json", status=1)
    cells = {cell["case"]: cell for cell in team.results("out.json")["cells"]}
    expected = {"data.pt": "exact", "sparse.pt": "unverified", "module.pt": "unverified"}
    assert verdicts(cells) == expected, output
    assert cells["sparse.pt"]["checked"]["parameters"] == 6
    assert "a.b: several tensors have this name" in output


@pytest.mark.quick
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["migrate", "a", "-o", "new", "--json", "new/ppo.zip"], "would replace the copy of"),
        (["check", "nowhere"], "nowhere: there is no such file or folder"),
        (["check", "*.pt"], "*.pt: has no model file"),
        (["check", "a", "b"], "not checked  b/ppo.zip"),
        (["check", "a", "--python", "nothing"], "nothing: is not Python"),
        (["check", "a"], "does not have stable-baselines3"),
        (["check", "a", "--json", "a/ppo.zip"], "would replace one of the models"),
        (["migrate", "a", "-o", "new/in", "--json", "new"], "would replace the copy of"),
        (["check", "a", "--json", "b/ppo.zip"], "would replace one of the models"),
        (["migrate", "a", "-o", "new", "--set", "gamma"], "is not PATH=VALUE"),
    ],
)
def test_bad_input(project, arguments, words):
    for name in ("a/ppo.zip", "b/ppo.zip"):
        add(project, name, "sb3_2.9/ppo")
    assert words in project.crossload(*arguments, status=2, CONDA_PREFIX="")
