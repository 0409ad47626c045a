"""Real files of old Keras releases in Keras 3, against a script that has no crossload."""

import json

import pytest

from support import REPOSITORY, Project, real_python, run_script

pytestmark = pytest.mark.integration

READER = "keras_3.16"
SCRIPT = REPOSITORY / "tests/scripts/keras_files.py"
IN_HDF5 = "dense text stateful two_heads encoder_decoder masked_decoder traced_lambda decaying"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, store=None)


def save(project, writer, *names):
    run_script(project, writer, SCRIPT.name, "save", "models", *names)


def faults(project, folder, reader=READER):
    output = project.execute(
        real_python(reader), SCRIPT, "judge", "models", folder, TF_CPP_MIN_LOG_LEVEL="3"
    )
    return json.loads(output.rpartition("faults: ")[2].splitlines()[0])


def judge(project, command, *arguments, status, reader=READER, writer=""):
    options = ["--python", real_python(reader), "--json", "out.json"]
    options += ["--from-python", real_python(writer)] if writer else []
    options += ["-o", "copies"] if command == "migrate" else []
    project.crossload(command, "models", *arguments, *options, status=status)
    return {cell["case"]: cell for cell in project.cells("out.json").values()}


def verdicts(cells):
    return {name: cell["verdict"] for name, cell in cells.items()}


def test_one_old_release(project):
    copies = {
        "hard_sigmoid.h5": "exact",
        "uncompiled.h5": "exact",
        "dense.h5": "degraded",
        "traced_lambda.keras": "exact",
        "two_heads": "exact",
        "tokenizer.pkl": "exact",
    }
    save(project, "tf_2.15", *copies)

    before, cells = faults(project, "models"), judge(project, "check", status=1, writer="tf_2.15")
    assert {n for n in cells if cells[n]["verdict"] == "exact"} == {"uncompiled.h5"}
    assert {name for name, fault in before.items() if not fault} == {"uncompiled.h5"}
    assert before["hard_sigmoid.h5"] == "answers"
    assert cells["hard_sigmoid.h5"]["verdict"] == "wrong"
    assert "x / 6" in cells["hard_sigmoid.h5"]["explanation"]["cause"]

    assert verdicts(judge(project, "migrate", status=0, writer="tf_2.15")) == copies
    assert {n: f for n, f in faults(project, "copies").items() if f} == {"dense.h5": "training"}


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("writer", "others"),
    [
        ("keras_2.2", "dense-weights.h5"),
        ("tf_2.4", "operators.h5 operators-folder decaying-folder"),
        ("tf_2.10", "operators.h5 text-folder scheduled.h5"),
        ("tf_2.15", "scheduled-zip.keras decaying-zip.keras text-zip.keras uncompiled.weights.h5"),
    ],
)
def test_each_copy_answers_and_trains_as_the_original_did(project, writer, others):
    names = [*(f"{name}.h5" for name in IN_HDF5.split()), *others.split()]
    save(project, writer, *names)
    assert verdicts(judge(project, "migrate", "--to", "keras", status=0)) == dict.fromkeys(
        names, "exact"
    )
    found = {name: fault for name, fault in faults(project, "copies").items() if fault}
    assert found == {}


@pytest.mark.sweep
@pytest.mark.parametrize("writer", ["keras_2.2", "tf_2.10", "tf_2.15"])
def test_pickles_and_weights_keep_their_form(project, writer):
    names = ["dense.pkl", "tokenizer.pkl", "hard_sigmoid-weights.h5"]
    save(project, writer, *names)
    assert verdicts(judge(project, "migrate", status=0)) == dict.fromkeys(names, "exact")
    assert faults(project, "copies") == dict.fromkeys(names, "")


@pytest.mark.sweep
def test_what_cannot_be_carried_over_or_compared_is_never_exact(project):
    save(project, "tf_2.15", "added_loss.h5", "sampling.h5", "rare_branch.h5")
    cells = judge(project, "migrate", status=1, writer="tf_2.15")
    assert verdicts(cells) == {
        "added_loss.h5": "degraded",
        "sampling.h5": "unverified",
        "rare_branch.h5": "refused",
    }
    assert "Cumsum with reverse=True" in cells["rare_branch.h5"]["summary"]
    assert "add_loss" in cells["added_loss.h5"]["summary"]
    assert "random" in cells["sampling.h5"]["summary"]


@pytest.mark.sweep
def test_the_users_own_code(project):
    names = ["custom.keras", "global_lambda.keras", "named_lambda.h5", "untraced_lambda.h5"]
    save(project, "tf_2.15", *names)
    cells = judge(project, "migrate", status=1, writer="tf_2.15")
    assert "Scale" in cells["custom.keras"]["next_step"] + cells["custom.keras"]["summary"]
    assert "the layer rare cannot be traced" in cells["untraced_lambda.h5"]["summary"]

    options = ("--script", SCRIPT, "--to", "keras")
    cells = judge(project, "migrate", *options, status=1, writer="tf_2.15")
    assert list(map(verdicts(cells).get, names)) == ["unverified", "exact", "exact", "refused"]
    rows = project.write("rows.csv", "a,b,c,d\n1,2,3,4\n0.5,-1,2,0\n")
    judge(project, "migrate", *options, "--inputs", rows, "--replace", status=1, writer="tf_2.15")
    assert list(map(faults(project, "copies").get, names)) == ["", "", "", "absent"]


@pytest.mark.sweep
def test_a_script_builds_the_model_and_neither_trains_nor_saves(project):
    save(project, "tf_2.15", "uncompiled-weights-alone.h5")
    text = f"""
        from tensorflow import keras

        def train(model):
            model.save_weights({str(project.folder / "written.h5")!r})

        model = keras.Sequential([keras.Input((4,))])
        for units in [3]:
            model.add(keras.layers.Dense(units))
        model = train(model)
    """
    cells = judge(project, "check", status=2, writer="tf_2.15")
    assert "--script FILE" in cells["uncompiled-weights-alone.h5"]["next_step"]
    judge(project, "migrate", "--script", project.write("train.py", text), status=0)
    assert faults(project, "copies") == {"uncompiled-weights-alone.h5": ""}
    assert not (project.folder / "written.h5").exists()


@pytest.mark.sweep
def test_a_pipeline_that_ends_in_a_model(project):
    script = """
import joblib, keras, numpy as np
from sklearn import pipeline, preprocessing
rows = np.random.RandomState(0).rand(8, 3)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
steps = pipeline.make_pipeline(preprocessing.StandardScaler().fit(rows), model)
joblib.dump(steps, "models/steps.joblib"), np.save("answers.npy", steps.predict(rows))
"""
    (project.folder / "models").mkdir()
    project.execute(real_python("keras_3.5"), "-c", script)
    assert verdicts(judge(project, "check", status=1, reader="keras_sklearn")) == {
        "steps.joblib": "wrong"
    }
    judge(project, "migrate", status=0, reader="keras_sklearn")
    script = """
import joblib, numpy as np
found = joblib.load("copies/steps.joblib").predict(np.random.RandomState(0).rand(8, 3))
np.testing.assert_allclose(found, np.load("answers.npy"), atol=1e-6)
"""
    project.execute(real_python("keras_sklearn"), "-c", script)


@pytest.mark.sweep
def test_other_readers(project):
    names = ["text.keras", "dense.pkl", "operators.h5"]
    save(project, "tf_2.15", *names)
    cells = judge(project, "migrate", status=0, reader="keras_jax")
    assert verdicts(cells) == dict.fromkeys(names, "exact")
    assert faults(project, "copies") == dict.fromkeys(names, "")
    for cell in judge(project, "check", status=2, reader="keras_broken").values():
        assert cell["verdict"] == "error"
        assert "own tensorflow or keras does not import" in cell["summary"]


@pytest.mark.sweep
def test_from_keras_3_into_keras_2(project):
    save(project, READER, "dense.keras", "uncompiled.h5")
    for cell in judge(project, "check", status=1, reader="tf_2.15", writer=READER).values():
        assert cell["verdict"] in ("refused", "obscure")
        assert cell["explanation"]["cause"].startswith("Keras 3 saved it")


@pytest.mark.sweep
def test_a_record_tells_the_same(project):
    save(project, "tf_2.15", "hard_sigmoid.h5", "uncompiled.h5")
    project.crossload("record", "models", "--python", real_python("tf_2.15"))
    cells = judge(project, "check", status=1)
    assert verdicts(cells) == {"hard_sigmoid.h5": "wrong", "uncompiled.h5": "exact"}
    assert set(verdicts(judge(project, "migrate", status=0)).values()) == {"exact"}
