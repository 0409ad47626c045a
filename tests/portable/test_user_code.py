"""`--script` runs a script's definitions, and never its training."""

import json
import sys

import pytest

from crossload.portable.user_code import Script

SCRIPT = """
from __future__ import annotations
import argparse, math
import not_installed_plotting as plt
from pathlib import Path

try:
    from not_installed import speed_up
except ImportError:
    def speed_up(x): return x

def train(*_):
    Path("trained").touch()
    return 0

HIDDEN = 2
HIDDEN *= 2
SCALE = math.sqrt(HIDDEN)
weights = train()
arguments = argparse.ArgumentParser().parse_args()
train()
for epoch in range(3):
    train()

if HIDDEN > 3:
    def activation(x): return x + 1
else:
    def activation(x): return x - 1

if __name__ == "__main__":
    class Net:
        def predict(self, x: NotDefined):
            weights = SCALE
            return speed_up(activation(x) * weights)

        def retrain(self):
            return train(arguments)

    model = train(Net())
    plt.show()
"""
RUN = """
import sys
from pathlib import Path
from crossload.portable.user_code import Script
Script(Path(sys.argv[1]), ["Net"]).run_as_main()
import __main__ as main
print(main.Net().predict(2), main.Net.__module__)
"""


@pytest.mark.parametrize("name", ["train.py", "train.ipynb"])
def test_the_class_works_and_nothing_is_trained(project, name):
    cells = [{"cell_type": "code", "source": [SCRIPT, "\n%matplotlib inline\n", "!pip list"]}]
    project.write(name, SCRIPT if name.endswith(".py") else json.dumps({"cells": cells}))
    assert project.execute(sys.executable, "-c", RUN, name) == "6.0 __main__\n"
    assert not (project.folder / "trained").exists()


@pytest.mark.parametrize(
    "statement",
    [
        "DATA = train()",
        "DATA = model.fit()",
        "DATA = library.Model().fit()",
        "DATA = [train() for _ in range(2)]",
        "DATA = list(map(train, range(2)))",
        "DATA = library.minimize(train)",
        "DATA = library.minimize(lambda: train())",
        "DATA = library.fit(model)",
        "from library import train_model\nDATA = train_model(epochs=3)",
        "import beside\nDATA = beside.main()",
    ],
)
def test_an_assignment_that_could_train_is_left_out(tmp_path, statement):
    head = "import library\ndef train(): ...\nmodel = library.Model()\nclass Net: data = DATA\n"
    (tmp_path / "beside.py").touch()
    (tmp_path / "train.py").write_text(head + statement)
    assert Script(tmp_path / "train.py", ["Net"]).names == {"Net"}


def test_it_says_what_it_needs_and_lacks(tmp_path):
    (tmp_path / "train.py").write_text(
        "import pandas\nfrom torch import nn\nclass Net(nn.Module): 0"
    )
    script = Script(tmp_path / "train.py", ["Net", "Other"])
    assert (script.modules, script.missing) == ({"torch"}, ["Other"])
