"""A user's module whose code changes between the writer and the reader."""

import pytest

from support import real_python
from team import Team

pytestmark = pytest.mark.integration

NETS = """
import torch

class Gate(torch.nn.Module):
    def forward(self, x):
        return x * 2

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.spare = torch.nn.Linear(3, 2), [Gate()]

    def forward(self, x):
        return self.layer(x)

    def encode(self, x):
        return self.layer(x) + 1
"""
SAVE = "import sys; sys.path.append('old'); import nets, torch; torch.save(nets.Net(), 'net.pt')"


@pytest.mark.parametrize(
    ("edit", "options", "verdicts"),
    [
        (("", ""), (), ["exact"]),
        (("x * 2", "x * 3"), (), ["wrong", "unverified"]),
        (("+ 1", "+ 2"), (), ["unverified"]),
        (("+ 1", "+ 2"), ("--call", "model.encode(model.layer.weight)"), ["wrong"]),
    ],
)
def test_a_change_outside_forward_does_not_pass(tmp_path, edit, options, verdicts):
    team, python = Team(tmp_path, store=None), real_python("torch_2.16")
    team.write("old/nets.py", NETS)
    team.write("new/nets.py", NETS.replace(*edit))
    team.execute(python, "-Bc", SAVE)
    sides = "--python", python, "--from-python", python, "--writer-path=old", "--reader-path=new"
    command = "migrate", "net.pt", "-o", "out", *sides, *options
    assert team.verdict(*command, status=int(verdicts != ["exact"])) in verdicts
