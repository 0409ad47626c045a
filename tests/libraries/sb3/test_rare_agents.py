"""`check` and `migrate` on less common agents, each saved by a real release."""

from pathlib import Path

import pytest

from support import Project, real_python

pytestmark = pytest.mark.integration

SCRIPTS = Path(__file__).parent / "scripts"
READER = "contrib_2.9"
EXTRACTOR = """
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor


class Mixer(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 3)
        self.mix = torch.nn.Linear(space.shape[0], 3)

    def forward(self, observations):
        return self.mix(observations).sin()
"""
MOVED = ("--writer-path", "before", "--reader-path", "after")
RENAME = ("--rename", "lab.features=lab.layers")


class Team(Project):
    """Its features extractor has moved since `writer` saved the agents."""

    def __init__(self, folder, writer, *kinds):
        super().__init__(folder, store=None)
        for path in ("before/lab/features.py", "after/lab/layers.py"):
            self.write(path, EXTRACTOR).with_name("__init__.py").touch()
        self.writer = real_python(writer)
        self.execute(self.writer, SCRIPTS / "save_rare_agents.py", "old", *kinds)

    def judge(self, *arguments, status):
        pythons = ("--python", real_python(READER), "--from-python", self.writer)
        self.crossload(*arguments, "old", *pythons, *MOVED, "--json", "out.json", status=status)
        return {cell["case"]: cell for cell in self.results("out.json")["cells"]}

    def migrate(self, *arguments, status=0):
        return self.judge("migrate", "-o", "new", *arguments, status=status)

    def use_her_copies(self):
        script = SCRIPTS / "use_her_copies.py"
        return self.execute(real_python(READER), script, "old", "new").splitlines()


def verdicts(cells):
    return {name: cell["verdict"] for name, cell in cells.items()}


def differing(cell):
    return {difference["name"] for difference in cell["differences"]}


def test_her_from_before_1_1_becomes_the_algorithm_inside_it(tmp_path):
    team = Team(tmp_path, "sb3_1.0", "old_her")
    cells = team.migrate(status=1)
    trained = dict.fromkeys(["dqn.zip", "sac.zip", "td3.zip"], "degraded")
    assert verdicts(cells) == {**trained, "untrained.zip": "unverified"}
    assert differing(cells["sac.zip"]) == {"observation_space", "policy_class"}
    assert "does not show the size of its goal" in cells["untrained.zip"]["next_step"]
    assert team.use_her_copies() == ["dqn 3 FUTURE", "sac 3 FUTURE", "td3 3 FINAL"]


def test_buffer_settings_and_a_shared_extractor_from_1_4(tmp_path):
    team = Team(tmp_path, "sb3_1.4", "her", "extractor", "thrifty")
    cells = team.migrate(*RENAME)
    exact = ["extractor.zip", "her.zip", "her_buffer.pkl", "thrifty_buffer.pkl"]
    assert verdicts(cells) == {**dict.fromkeys(exact, "exact"), "thrifty.zip": "degraded"}
    assert differing(cells["thrifty.zip"]) == {"replay_buffer.handle_timeout_termination"}
    assert "share_features_extractor=True" in " ".join(cells["extractor.zip"]["changes"])
    # Of 32 steps, four rows keep three whole episodes and the start of another.
    assert team.use_her_copies() == ["5 " * 15 + "0 0"]


@pytest.mark.sweep
def test_compiled_policies_and_a_moved_class(tmp_path):
    team = Team(tmp_path, "sb3_2.6", "compiled", "extractor")
    cells = team.judge("check", status=1)
    moved = cells.pop("extractor.zip")
    assert moved["verdict"] == "obscure"
    assert "lab.features" in moved["summary"]
    assert len(cells) == 3
    for cell in cells.values():
        assert cell["verdict"] in ("refused", "obscure")
        assert "torch.compile" in cell["explanation"]["cause"]
        assert cell["fallbacks"] == {"tolerant": "exact"}

    cells = team.migrate(*RENAME)
    assert list(verdicts(cells).values()) == ["exact"] * 4
    assert "the compiled code" in [item["what"] for item in cells["compiled.zip"]["unchecked"]]
    loads = (
        "import stable_baselines3 as sb3\n"
        "sb3.A2C.load('new/compiled')\n"
        "print(type(sb3.SAC.load('new/extractor').actor.features_extractor).__module__)"
    )
    loaded = team.execute(real_python(READER), "-W", "error", "-c", loads, PYTHONPATH="after")
    assert loaded == "lab.layers\n"


def test_crossq_and_todays_her_buffer(tmp_path):
    cells = Team(tmp_path, READER, "crossq", "her").migrate()
    assert verdicts(cells) == dict.fromkeys(["crossq.zip", "her.zip", "her_buffer.pkl"], "exact")
    assert cells["crossq.zip"]["checked"]["resumed"]
