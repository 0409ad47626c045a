"""Checkpoints of Lightning 1.5, in the newest Lightning and torch."""

import json

import pytest

import crossload
from support import Project, real_python, run_script

pytestmark = pytest.mark.integration

NETS = """
import pytorch_lightning as lightning
import torch
from torch import nn


class Net(lightning.LightningModule):
    def __init__(self, width=2, extra=None):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Linear(4, width), nn.Dropout(0.1), nn.Linear(width, 4))

    def forward(self, rows):
        return self.layers(rows).tanh()

    def training_step(self, batch, batch_idx):
        return (self(batch) - batch).pow(2).mean()

    def prepare_data(self):
        assert "crossload" not in __import__("sys").modules, "a check must not download the data"

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=0.02)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]
"""
RESUME = """
import sys, torch, pytorch_lightning as lightning
from nets import Net

class Telling(Net):
    def on_train_epoch_start(self):
        print("starts epoch", self.current_epoch)

for path in sys.argv[1:]:
    trainer = lightning.Trainer(max_epochs=4, logger=False, enable_checkpointing=False)
    trainer.fit(Telling(6), torch.utils.data.DataLoader(torch.randn(2, 4)), ckpt_path=path)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("lightning"), store=None)
    project.write("nets.py", NETS)
    run_script(project, "lightning_1.5", "save_lightning.py")
    return project


def judge(project, command, *arguments, status):
    environments = ("--from-python", real_python("lightning_1.5"))
    environments += ("--python", real_python("lightning_2.6"))
    project.crossload(command, *arguments, *environments, "--json", "out.json", status=status)
    return {cell["case"]: cell for cell in project.cells("out.json").values()}


def unchecked(cell):
    return {item["what"]: item["reason"] for item in cell["unchecked"]}


def test_it_is_read_without_lightning(project):
    found = json.loads(project.crossload("inspect", "runs/last.ckpt", "--json"))
    assert found["libraries"] == ["lightning"]
    assert found["versions"]["pytorch-lightning"] == {"version": "1.5.9", "stated": True}
    assert '"pytorch-lightning==1.5.9", "torch==1.10.' in found["environment"]
    weights = crossload.load_parameters(project.folder / "runs/last.ckpt")
    assert weights["state_dict.layers.0.weight"].shape == (6, 4)
    assert not any(name.startswith("optimizer_states") for name in weights)


def test_check_without_the_class_says_what_it_left_out(project):
    cells = judge(project, "check", "runs", status=1)

    weights, last, namespace = (cells[f"{n}.ckpt"] for n in ("weights", "last", "namespace"))
    assert weights["verdict"] == "exact"
    assert (weights["checked"]["outputs"], weights["checked"]["resumed"]) == (0, False)
    assert "--class" in unchecked(weights)["outputs and the optimizers' steps"]
    # Lightning's own upgrade loses the epoch.
    assert last["verdict"] == "wrong"
    assert ("epoch", "3", "0") in [
        (d["name"], d["saved"], d["loaded"]) for d in last["differences"]
    ]
    assert "crossload migrate" in last["next_step"]
    assert namespace["verdict"] in ("refused", "obscure")
    assert "save_hyperparameters" in namespace["next_step"]


@pytest.mark.sweep
def test_migrated_copies_resume_where_the_originals_did(project):
    arguments = ("runs", "-o", "copies", "--path", ".", "--class", "nets:Net")
    rows = project.write("rows.csv", "1,2,3,4\n0,-1,0.5,2\n")
    cells = judge(project, "migrate", *arguments, "--inputs", rows, status=None)

    verdicts = {name: cell["verdict"] for name, cell in cells.items()}
    assert verdicts == {"last.ckpt": "exact", "weights.ckpt": "exact", "namespace.ckpt": "degraded"}
    assert cells["last.ckpt"]["checked"]["resumed"]
    assert "hyper_parameters.extra: Namespace became a dict" in cells["namespace.ckpt"]["changes"]
    files = ("copies/last.ckpt", "copies/namespace.ckpt", "runs/last.ckpt")
    output = project.execute(real_python("lightning_2.6"), "-c", RESUME, *files)
    assert [part[0] for part in output.split("starts epoch ")[1:]] == list("33" + "0123")


def test_a_planted_change_is_caught(project):
    """Neither change touches a weight."""
    project.write(
        "changed/nets.py",
        NETS.replace(".tanh()", ".sin()").replace(
            "StepLR(optimizer, 1,", "ExponentialLR(optimizer,"
        ),
    )
    paths = ("--writer-path", ".", "--reader-path", "changed", "--class", "nets:Net")
    cells = judge(project, "check", "runs/weights.ckpt", "runs/last.ckpt", *paths, status=1)

    assert {cell["verdict"] for cell in cells.values()} == {"wrong"}
    assert {d["kind"] for d in cells["weights.ckpt"]["differences"]} == {"output"}
    assert "lr_schedulers.0.(class)" in [d["name"] for d in cells["last.ckpt"]["differences"]]
