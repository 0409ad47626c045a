"""Libraries with no plugin, and formats with a small one. A plain script has the right answers."""

import json

import numpy as np
import pytest

from support import REPOSITORY, real_python
from team import Team

pytestmark = pytest.mark.integration
SCRIPT = REPOSITORY / "tests/scripts/any_library.py"
SETTINGS = "from pydantic import BaseModel\n\nclass Settings(BaseModel):\n    scale: float = 1.0\n"
SARIMAX_STEP = """\
from statsmodels.tsa.statespace.sarimax import SARIMAX

from crossload import step


@step("statsmodels.tsa.statespace.sarimax.SARIMAXResultsWrapper")
def filter_again(state):
    old = vars(state["_results"])
    model = vars(old["model"])
    settings = {name: model[name] for name in ("order", "seasonal_order", "trend")}
    return SARIMAX(model["data"].orig_endog, **settings).smooth(old["params"])
"""
SPLINE_STEP = """\
from crossload import step


@step("scipy.interpolate._cubic.CubicSpline")
def build_again(state):
    pieces = state["c"].copy()
    pieces[:, 4] *= {factor}
    return type(state.instance).construct_fast(pieces, state["x"], state["extrapolate"])
"""


class Upgrade(Team):
    """Models that are saved in one environment, on their way to another."""

    def __init__(self, folder, writer, reader, *names):
        super().__init__(folder, None)
        self.writer, self.reader, self.names = real_python(writer), real_python(reader), names
        self.write("settings.py", SETTINGS)
        self.before = self.answers(self.writer, "save", "models")
        assert not [one for one in self.before.values() if isinstance(one, str)]

    def answers(self, python, command, folder):
        self.execute(python, "-B", SCRIPT, command, folder, *self.names)
        return json.loads(self.read("answers.json"))

    def broken(self, folder):
        after = self.answers(self.reader, "ask", folder)
        return {
            name
            for name, found in after.items()
            if isinstance(found, str) or not np.allclose(found, self.before[name], 1e-5, 1e-6)
        }

    def run(self, command, *options, is_hinted=True, status=None):
        hint = ("--from-python", self.writer) if is_hinted else ()
        output = ("-o", "copies") if command == "migrate" else ()
        arguments = command, "models", *output, *options, *hint, "--python", self.reader
        self.output = self.crossload(*arguments, "--json", "r.json", status=status)
        return {cell["case"]: cell for cell in self.cells("r.json").values()}

    def assert_judged_and_repaired(self, broken, *options):
        assert self.broken("models") == broken
        checked = self.run("check", *options)
        assert not {name for name in broken if checked[name]["verdict"] == "exact"}, self.output
        cells = self.run("migrate", *options, status=0)
        assert self.broken("copies") == set()
        return checked, cells


def test_a_renamed_attribute_and_a_changed_layout_are_repaired(tmp_path):
    upgrade = Upgrade(tmp_path, "statsmodels_0.10", "contrib_2026", "ols.pkl", "density.pkl")
    checked, cells = upgrade.assert_judged_and_repaired({"ols.pkl", "density.pkl"})
    assert checked["ols.pkl"]["verdict"] == "degraded"
    assert "_use_t" in checked["ols.pkl"]["summary"]
    assert "needs cho_cov" in checked["density.pkl"]["explanation"]["cause"]
    assert 'state["_use_t"] = state["use_t"]' in cells["ols.pkl"]["steps"]
    assert cells["ols.pkl"]["steps"] in upgrade.output

    upgrade.write("kept.py", cells["ols.pkl"]["steps"] + cells["density.pkl"]["steps"])
    again = upgrade.run("migrate", "--steps", "kept.py", "--replace", status=0)
    assert not any("steps" in cell for cell in again.values())


@pytest.mark.sweep
def test_what_cannot_be_repaired_gets_a_skeleton_and_takes_a_step(tmp_path):
    upgrade = Upgrade(tmp_path, "statsmodels_0.10", "contrib_2026", "sarimax.pkl")
    assert upgrade.run("check")["sarimax.pkl"]["explanation"]["id"] == "changed-state"
    cell = upgrade.run("migrate", status=1)["sarimax.pkl"]
    assert cell["verdict"] == "refused"
    assert 'state["initialized_diffuse"] = ...' in cell["steps"]
    assert "# The file has: " in cell["steps"]

    upgrade.write("steps.py", SARIMAX_STEP.replace('old["params"]', 'old["params"] * 1.01'))
    assert (
        upgrade.run("migrate", "--steps", "steps.py", status=1)["sarimax.pkl"]["verdict"] == "wrong"
    )
    assert not (upgrade.folder / "copies/sarimax.pkl").exists()
    upgrade.write("steps.py", SARIMAX_STEP)
    assert len(SARIMAX_STEP.splitlines()) <= 15
    assert upgrade.run("migrate", "--steps", "steps.py")["sarimax.pkl"]["copy"], upgrade.output
    assert upgrade.broken("copies") == set()


@pytest.mark.sweep
def test_twins_explain_new_attributes_but_never_invent_the_names_of_columns(tmp_path):
    upgrade = Upgrade(tmp_path, "contrib_2021", "contrib_2026", "rare_labels.pkl")
    cell = upgrade.run("migrate", status=1)["rare_labels.pkl"]
    assert "copy" not in cell
    assert "--inputs" in cell["next_step"]
    _, cells = upgrade.assert_judged_and_repaired({"rare_labels.pkl"}, "--inputs", "ports.csv")
    assert '["port", "tons"]' in cells["rare_labels.pkl"]["steps"]


@pytest.mark.sweep
def test_other_libraries_and_formats(tmp_path):
    sound = ("graph.pkl", "words.model", "words.gz", "forest.onnx", "trees.cbm")
    broken = ("clusters.pkl", "bundle.pkl", "forest.skops")
    names = (*sound, *broken, "trees.pkl")
    upgrade = Upgrade(tmp_path, "others_old", "others_new", *names)
    checked, _ = upgrade.assert_judged_and_repaired(set(broken), "--path", ".")
    assert set(checked) == set(names)
    assert "fields_set" in checked["bundle.pkl"]["summary"]
    assert {checked[name]["verdict"] for name in sound} == {"exact"}, upgrade.output
    assert all(checked[name]["checked"]["outputs"] for name in sound[1:])
    assert (upgrade.folder / "copies/words.model.wv.vectors.npy").exists()
    assert "part of words.gz" in upgrade.output


@pytest.mark.sweep
def test_an_online_learner_is_called_on_records(tmp_path):
    upgrade = Upgrade(tmp_path, "others_old", "others_new", "online.pkl")
    cell = upgrade.run("check")["online.pkl"]
    assert (cell["verdict"] == "exact") == (not upgrade.broken("models")), upgrade.output
    same = Upgrade(tmp_path / "same", "others_new", "others_new", "online.pkl")
    assert same.run("check", status=0)["online.pkl"]["checked"]["outputs"]


def test_a_repair_never_forgets_what_a_part_has_learned(tmp_path):
    upgrade = Upgrade(tmp_path, "others_old", "others_new", "hoeffding.pkl")
    assert upgrade.broken("models")
    cell = upgrade.run("migrate")["hoeffding.pkl"]
    assert (cell["verdict"] == "exact") == (not upgrade.broken("copies")), upgrade.output


def test_methods_of_several_arguments_and_compiled_objects_are_called(tmp_path):
    upgrade = Upgrade(tmp_path, "contrib_2023", "contrib_2026", "surface.pkl", "turn.pkl")
    assert upgrade.broken("models") == {"surface.pkl"}
    verdicts = {name: cell["verdict"] for name, cell in upgrade.run("check").items()}
    assert verdicts == {"surface.pkl": "wrong", "turn.pkl": "exact"}


@pytest.mark.parametrize(("factor", "verdict"), [(1, "exact"), (1.5, "wrong")])
def test_derived_inputs_reach_each_piece_of_a_spline(tmp_path, factor, verdict):
    upgrade = Upgrade(tmp_path, "contrib_2023", "contrib_2026", "spline.pkl")
    upgrade.write("steps.py", SPLINE_STEP.format(factor=factor))
    assert upgrade.run("migrate", "--steps", "steps.py")["spline.pkl"]["verdict"] == verdict


def test_a_class_is_compiled_again_with_the_decorators_of_its_library(tmp_path):
    upgrade = Upgrade(tmp_path, "others_old", "others_new", "doubler.cloudpickle")
    upgrade.run("migrate", "--inputs", "rows.npy", "--script", SCRIPT, status=0)
    assert upgrade.broken("copies") == set()


@pytest.mark.sweep
def test_a_function_is_compiled_again_with_its_closure_and_globals(tmp_path):
    names = "squash.dill", "squash.cloudpickle"
    upgrade = Upgrade(tmp_path, "others_old", "others_new", *names)
    for cell in upgrade.run("migrate", "--inputs", "rows.npy", "--exclude", "*.dill").values():
        assert "--set 'steps.0.1.func=MODULE:NAME'" in cell["next_step"]

    source = SCRIPT.read_text()
    upgrade.write("other.py", source.replace("rows * GAIN", "rows + GAIN"))
    cells = upgrade.run("migrate", "--inputs", "rows.npy", "--script", "other.py", status=1)
    assert {cell["verdict"] for cell in cells.values()} == {"refused"}

    cells = [{"cell_type": "code", "source": part} for part in ("%time 1", *source.split("\n\n\n"))]
    upgrade.write("train.ipynb", json.dumps({"cells": cells}))
    upgrade.run("migrate", "--inputs", "rows.npy", "--script", "train.ipynb", status=0)
    assert upgrade.broken("copies") == set()


@pytest.mark.parametrize(("limit", "verdict"), [(2.5, "exact"), (2.4, "wrong")])
def test_an_importable_function_takes_the_place_of_a_pickled_one(tmp_path, limit, verdict):
    upgrade = Upgrade(tmp_path, "others_old", "others_new", "squash.cloudpickle")
    upgrade.write(
        "src/clean.py", f"def squash(rows):\n    return (rows * 3).clip(-{limit}, {limit})"
    )
    options = "--set", "steps.0.1.func=clean:squash", "--path", "src", "--inputs", "rows.npy"
    assert upgrade.run("migrate", *options)["squash.cloudpickle"]["verdict"] == verdict, (
        upgrade.output
    )


@pytest.mark.sweep
def test_numpy_2_is_carried_back_to_numpy_1(tmp_path):
    upgrade = Upgrade(tmp_path, "lambdas_3.10", "numpy_1", "boosting.pkl")
    upgrade.assert_judged_and_repaired({"boosting.pkl"})


def test_a_string_column_gets_its_value_for_gaps(tmp_path):
    upgrade = Upgrade(tmp_path, "others_old", "numpy_1", "texts.pkl")
    upgrade.assert_judged_and_repaired({"texts.pkl"})


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("writer", "reader", "name", "package"),
    [
        ("statsmodels_0.10", "contrib_2026", "ols.pkl", "statsmodels"),
        ("others_old", "others_new", "clusters.pkl", "hdbscan"),
        ("others_old", "others_new", "bundle.pkl", "pydantic"),
        ("others_old", "others_new", "words.model", "gensim"),
        ("others_old", "others_new", "forest.skops", "skops"),
        ("others_old", "others_new", "forest.onnx", "onnxruntime"),
        ("others_old", "others_new", "trees.cbm", "catboost"),
    ],
)
def test_the_writer_is_found_with_no_hint(tmp_path, writer, reader, name, package):
    upgrade = Upgrade(tmp_path, writer, reader, name)
    cell = upgrade.run("migrate", "--path", ".", is_hinted=False, status=0)[name]
    assert package in [one["name"] for one in cell["writer_versions"]]
    assert upgrade.broken("copies") == set()
