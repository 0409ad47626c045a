"""`crossload.record`, `check`, `migrate` and `load`, in environments that have crossload."""

import pytest

from support import PYTHON, REPOSITORY, Project, python_in, real_python

pytestmark = pytest.mark.integration

TRAIN = """
import pickle
import numpy as np, pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
import cleaning, crossload

class Scorer:
    def __init__(self, model):
        self.model = model

    def predict(self, rows):
        return self.model.predict(rows[["x", "y"]]) + 1

if __name__ == "__main__":
    X = pd.DataFrame(np.random.RandomState(0).randn(40, 2) + 3, columns=["x", "y"])
    texts = ["a red, red rose", "the blue sky"]
    pipeline = make_pipeline(FunctionTransformer(cleaning.clean), BayesianRidge()).fit(X, X.x)
    for name, model, rows in (
        ("own", pipeline, X),
        ("main", Scorer(BayesianRidge().fit(X, X.y)), X.assign(name="private")),
        ("array", BayesianRidge().fit(X.values, X.y), X.values),
        ("texts", CountVectorizer().fit(texts), texts),
    ):
        with open(f"{name}.pkl", "wb") as file:
            pickle.dump(model, file)
        (recorded,) = crossload.record(f"{name}.pkl", inputs=rows)
        assert (recorded.record, recorded.rows) == (f"{name}.pkl.crossload", len(rows))
        assert "name" not in recorded.columns
    report = crossload.check("*.pkl")
    assert report, report
    assert [(file.case, file.status) for file in report][0] == ("array.pkl", "same")
    try:
        crossload.record("array.pkl", inputs=texts, force=True)
    except crossload.CrossloadError as error:
        print(error)
"""
SERVE = """
import logging, os, random, sys, warnings
import numpy as np, pandas as pd
import crossload
from train import Scorer

def state():
    generators = random.getstate(), np.random.get_state()[1].tolist()
    return generators, list(logging.root.handlers), os.getcwd(), dict(os.environ)

import sklearn.linear_model
before = state()
try:
    model = crossload.load(sys.argv[1])
except crossload.LoadError as error:
    sys.exit(f"{error.kind}: {error}")
assert state() == before
print(type(model).__name__, len(model.predict(pd.DataFrame({"x": [1.0], "y": [2.0]}))))
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("api") / "project", store)
    project.uv("venv", "--python", PYTHON, "../venv")
    project.interpreter = python_in(project.folder.parent / "venv")
    packages = (REPOSITORY, "scikit-learn==1.5.2", "pandas==2.2.3")
    project.uv("pip", "install", "--system-certs", "--python", project.interpreter, *packages)
    project.write("cleaning.py", "def clean(rows):\n    return rows.clip(upper=4)\n")
    project.write("serve.py", SERVE)
    project.told = project.execute(project.interpreter, project.write("train.py", TRAIN))
    return project


def serve(project, name, status=0):
    return project.execute(project.interpreter, "-B", "serve.py", name, status=status)


def test_a_training_job_records_and_fails_where_it_cannot(trained):
    assert "not recorded  array.pkl: `inputs` does not suit it" in trained.told


def test_a_service_starts_only_on_a_model_that_answers_as_recorded(trained):
    assert serve(trained, "own.pkl") == "Pipeline 1\n"
    assert serve(trained, "main.pkl") == "Scorer 1\n"
    trained.edit("cleaning.py", "upper=4", "upper=4.5")
    assert "changed: own.pkl: it is not as recorded (output predict" in serve(trained, "own.pkl", 1)
    trained.edit("cleaning.py", "upper=4.5", "upper=4")

    model = (trained.folder / "own.pkl").read_bytes()
    (trained.folder / "bare.pkl").write_bytes(model)
    assert "it has no record beside it" in serve(trained, "bare.pkl", 1)
    (trained.folder / "bare.pkl.crossload").write_bytes(
        (trained.folder / "main.pkl.crossload").read_bytes()
    )
    assert "is of other bytes" in serve(trained, "bare.pkl", 1)


def test_check_and_migrate_return_what_the_commands_show(trained):
    script = f"""
        import crossload
        reader = {str(real_python("sklearn_1.10"))!r}
        report = crossload.check("array.pkl", python=reader)
        assert not report and report.exit_status == 1
        assert [(file.verdict, file.status) for file in report.files] == [("wrong", "repairable")]
        print(report)
        (file,) = crossload.migrate(["array.pkl"], "out", python=reader)
        assert file.copy == "out/array.pkl"
        assert crossload.check("out", python=reader).passed
        """
    told = trained.execute(trained.interpreter, trained.write("upgrade.py", script))
    assert "Next: crossload migrate array.pkl -o migrated --python" in told
