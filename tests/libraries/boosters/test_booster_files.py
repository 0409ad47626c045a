"""Real XGBoost and LightGBM files, judged by crossload and by a script that does not have it."""

import codecs
import json
import shutil

import numpy as np
import pytest

from crossload import LoadError, load_parameters
from crossload.commands.inspect import inspect_file
from support import REPOSITORY, Project, real_python

pytestmark = pytest.mark.integration

READER = "boost_3.5"
#: One file for each way in which the newest releases fail those of boost_1.3.
FEW = (
    *("xgb_binary.pkl", "xgb_stopped_forest.pkl", "xgb_pipeline.pkl", "xgb_linear.pkl"),
    *("xgb_words.*", "xgb_logitraw.pkl", "xgb_booster_dart.model"),
    *("lgb_cities.joblib", "lgb_stopped.pkl", "lgb_booster.txt"),
)
REFUSALS = {
    "xgb_words": "predicts the labels 'low', 'mid', 'top'",
    "xgb_signs": "predicts the labels -1, 1",
    "xgb_logitraw": "has the objective binary:logitraw",
}


def script(project, environment, name, *arguments):
    project.execute(real_python(environment), REPOSITORY / "tests/scripts" / name, *arguments)


def judge(project, command, path, writer, *options, status=1):
    options += ("--python", real_python(READER), "--json", "results.json", "--timeout", "300")
    options += ("--from-python", real_python(writer)) if writer else ()
    project.crossload(command, path, *options, status=status)
    return {cell["case"]: cell for cell in project.results("results.json")["cells"][::-1]}


def assert_copies_answer_alike(project, writer):
    cells = judge(project, "migrate", "models", writer, "-o", "copies")
    script(project, writer, "booster_answers.py", "models", "before.json")
    script(project, READER, "booster_answers.py", "copies", "after.json")
    before, after = (json.loads(project.read(name)) for name in ("before.json", "after.json"))
    assert cells.keys() == before.keys()
    for name, cell in cells.items():
        if refusal := REFUSALS.get(name.partition(".")[0]):
            assert (cell["verdict"], refusal in cell["summary"]) == ("refused", True), cell
            continue
        assert cell["verdict"] == "exact", cell
        copy = after.pop(cell["copy"].removeprefix("copies/"))
        assert [text for text in copy["warnings"] if "is deprecated" not in text] == [], name
        assert copy["answers"].keys() == before[name]["answers"].keys()
        for method, expected in before[name]["answers"].items():
            expected = np.array(expected)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(copy["answers"][method], expected, 1e-5, 1e-6)
            else:
                np.testing.assert_array_equal(copy["answers"][method], expected)
    assert after == {}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("boosters"), None)
    script(project, "boost_1.3", "save_boosters.py", "models", *FEW)
    return project


def test_copies_answer_as_the_originals_did(old):
    assert_copies_answer_alike(old, "boost_1.3")


@pytest.mark.sweep
@pytest.mark.parametrize("writer", ["boost_1.0", "boost_1.3", "boost_1.7", "boost_2.1"])
def test_every_kind_of_model_of_every_release(writer, tmp_path):
    project = Project(tmp_path, None)
    script(project, writer, "save_boosters.py", "models")
    assert_copies_answer_alike(project, writer)


def test_with_no_hint_a_lost_label_encoder_gets_its_cause_and_a_copy(old):
    cell = judge(old, "check", "models/xgb_binary.pkl", None)["xgb_binary.pkl"]
    assert cell["verdict"] == "obscure"
    assert "XGBoostLabelEncoder" in cell["summary"]
    assert "XGBoost 2.0 removed the label encoder" in json.dumps(cell)
    copy = judge(old, "migrate", "models/xgb_binary.pkl", None, "-o", "alone", status=0)
    assert copy["xgb_binary.pkl"]["checked"]["outputs"] == 4


def test_labels_that_become_numbers_are_wrong(old):
    cell = judge(old, "check", "models/xgb_words.json", "boost_1.3")["xgb_words.json"]
    assert cell["verdict"] == "wrong"
    differing = {(item["kind"], item["name"]) for item in cell["differences"]}
    assert differing == {("field", "classes_"), ("output", "predict")}


def test_the_users_rows_are_matched_by_name(old):
    rows = "score;rooms;income;age\n0,5;Oslo;2500;31\n-1;Riga;;58\n1,5;Bern;4100;44\n"
    old.write("rows.csv", rows)
    name, options = "lgb_cities.joblib", ("-o", "on_rows", "--inputs", "rows.csv")
    cell = judge(old, "migrate", f"models/{name}", "boost_1.3", *options, status=0)[name]
    assert cell["checked"]["rows"] == 3


@pytest.mark.parametrize(
    ("name", "library", "version"),
    [
        ("xgb_binary.pkl", "xgboost", "1.3.3"),
        ("xgb_words.json", "xgboost", "1.3.3"),
        ("xgb_booster_dart.model", "xgboost", ">=1.3,<1.4"),
        ("lgb_stopped.pkl", "lightgbm", ">=3.1,<3.2"),
        ("lgb_booster.txt", "lightgbm", ">=3.1,<3.2"),
    ],
)
def test_the_file_alone_shows_its_writer(old, name, library, version):
    assert inspect_file(old.folder / "models" / name).versions[library].version == version


def test_load_parameters_reads_the_trees_that_xgboost_itself_writes_as_json(old):
    models = old.folder / "models"
    document = json.loads((models / "xgb_words.json").read_text())
    trees = document["learner"]["gradient_booster"]["model"]["trees"]
    leaves = [
        value
        for tree in trees
        for value, left in zip(tree["split_conditions"], tree["left_children"], strict=True)
        if left < 0
    ]
    found = load_parameters(models / "xgb_words.pkl")["_Booster.nodes.leaf_values"]
    np.testing.assert_array_equal(found, np.float32(leaves))


@pytest.mark.parametrize("name", ["xgb_booster_dart.model", "xgb_words.json", "lgb_booster.txt"])
def test_a_truncated_file_is_damaged(old, name, tmp_path):
    data = (old.folder / "models" / name).read_bytes()
    end = data.index(b"end of trees") if name.startswith("lgb") else len(data) - 1
    for size in np.linspace(200, end, 12, dtype=int):
        (tmp_path / name).write_bytes(data[:size])
        with pytest.raises(LoadError) as raised:
            load_parameters(tmp_path / name)
        assert raised.value.kind == "damaged"


def test_changed_line_endings_are_named(old, tmp_path):
    path = shutil.copy(old.folder / "models/lgb_booster.txt", tmp_path / "model.txt")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "CRLF" in judge(old, "check", path, "boost_1.3", status=2)["model.txt"]["summary"]


def test_a_byte_order_mark_is_named(old, tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(codecs.BOM_UTF8 + (old.folder / "models/xgb_words.json").read_bytes())
    cell = judge(old, "check", path, "boost_1.3", status=2)["model.json"]
    assert "byte-order mark" in cell["summary"]


@pytest.mark.sweep
def test_a_binary_models_base_score_reaches_a_reader_that_drops_long_numbers(old):
    pythons = ("--from-python", real_python("boost_1.3"), "--python", real_python("boost_2.1"))
    old.crossload("migrate", "models/xgb_booster_dart.model", "-o", "into_2.1", *pythons)
    score = load_parameters(old.folder / "into_2.1/xgb_booster_dart.ubj")["base_score"]
    assert score == np.float32(0.3)
