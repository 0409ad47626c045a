"""A team's folder with small scikit-learn models, for tests of `check` and `migrate`."""

import textwrap

from support import Project, light_python

PRELUDE = """
import os, pickle, sys
import numpy as np, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

X = np.random.RandomState(0).randn(30, 2)

def save(model, name):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "wb") as file:
        pickle.dump(model, file)
"""


class Team(Project):
    def train(self, script, python=None):
        self.execute(python or light_python(), "-Bc", PRELUDE + textwrap.dedent(script))
        return self

    def command(self, *arguments):
        """With one environment as the reader and as the writer, unless others are named."""
        sides = (flag for flag in ("--python", "--from-python") if flag not in arguments)
        return [*arguments, *(word for flag in sides for word in (flag, light_python()))]

    def judge(self, *arguments, status=0, **variables):
        """Run `check` or `migrate`, and return the cells by file. It sets `output`."""
        command = [*self.command(*arguments), "--json", "results.json"]
        self.output = self.crossload(*command, status=status, **variables)
        return {cell["case"]: cell for cell in self.cells("results.json").values()}

    def record(self, *arguments, **options):
        python = () if "--python" in arguments else ("--python", light_python())
        return self.crossload("record", *arguments, *python, **options)

    def gate(self, *arguments, status=0):
        """Run `check` with no writer, and return each file's cell. It sets `output`."""
        python = () if "--python" in arguments else ("--python", light_python())
        command = ["check", *arguments, *python, "--json", "results.json"]
        self.output = self.crossload(*command, status=status)
        return {cell["case"]: cell for cell in self.cells("results.json").values()}

    def verdict(self, *arguments, **options):
        (cell,) = self.judge(*arguments, **options).values()
        return cell["verdict"]
