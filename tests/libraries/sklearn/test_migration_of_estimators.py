"""Real releases write the models, and a script with no crossload judges the copies."""

import json
import shutil

import pytest

from support import REPOSITORY, Project, real_python, run_script

pytestmark = pytest.mark.integration

SCRIPTS = REPOSITORY / "tests/scripts"
RELEASES = ["0.20", "0.21", "0.22", "0.23", "0.24", *(f"1.{minor}" for minor in range(11))]
#: Each has a step without which it runs and is wrong, or that builds new objects.
HARDEST = """
    AdaBoostClassifier adaboost_stumps adaboost_votes BayesianRidge calibrated_bayes
    GradientBoostingClassifier HistGradientBoostingClassifier IsolationForest logistic_liblinear
    neighbors_minkowski nmf_penalized PassiveAggressiveClassifier PLSRegression
    RandomForestClassifier search_rmse search_uniform subclass_forest
    pipeline_stateless_end pipeline_untagged_end table_search text_linear SVC
""".split()  # noqa: SIM905
#: The one answer of each model that no step can keep. Verification refuses these copies.
LIMITS = {
    "bayesian_normalized": "return_std",
    "bins_quantile": "inverse_transform",
    "KBinsDiscretizer": "inverse_transform",
    "KBinsDiscretizer_default": "inverse_transform",
    "KernelPCA": "inverse_transform",  # a bug of 0.23
    "KernelPCA_default": "transform",  # 0.21 divided by eigenvalues of zero
}


def save(project, writer, *names):
    folder = project.folder / "models"
    project.execute(real_python(writer), SCRIPTS / "sklearn_answers.py", "save", folder, *names)
    return folder


def faults(project, reader, copies):
    script = SCRIPTS / "sklearn_answers.py"
    output = project.execute(real_python(reader), script, "verify", "models", copies)
    found = json.loads(output.splitlines()[-1])
    assert found
    return {name: some for name, some in found.items() if some}


def migrate(project, writer, reader, status):
    pythons = ("--from-python", real_python(writer), "--python", real_python(reader))
    paths = ("--path", SCRIPTS, "--path", REPOSITORY / "matrix/cases")
    files = sorted(project.folder.glob("models/*.pkl"))
    options = (*pythons, *paths, "-o", "copies", "--timeout", "300")
    # Their last step is this folder's own code, which only given rows can vouch for.
    own = [
        file for file in files if file.stem in ("pipeline_stateless_end", "pipeline_untagged_end")
    ]
    if own:
        rows = project.write("rows.csv", "1,2,3,4,5\n0,-9,0.5,2,30\n")
        project.crossload("migrate", *own, *options, "--inputs", rows)
    others = [file for file in files if file not in own]
    return project.crossload("migrate", *others, *options, status=status) if others else ""


def run_steps(project, reader):
    """Migrate with no verification, so that a wrong step shows as a fault and not as a refusal."""
    shutil.rmtree(project.folder / "copies", ignore_errors=True)
    output = run_script(project, reader, "sklearn_migrate.py", "models", "copies")
    return json.loads(output.splitlines()[-1])


@pytest.fixture(scope="module")
def from_0_22(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("old"), None)
    save(project, "sklearn_0.22", *HARDEST, "LogisticRegression_multinomial")
    return project, migrate(project, "sklearn_0.22", "sklearn_1.10", status=1)


def test_copies_answer_as_the_originals_did(from_0_22):
    project, output = from_0_22
    assert {path.stem for path in project.folder.glob("copies/*.pkl")} == set(HARDEST), output
    assert faults(project, "sklearn_1.10", "copies") == {}


def test_the_script_notices_files_that_were_not_migrated(from_0_22):
    project, _ = from_0_22
    assert faults(project, "sklearn_1.10", "models").keys() >= set(HARDEST)


def test_a_change_of_stored_numbers_is_listed(from_0_22):
    assert "fractions of classes, not counts" in " ".join(from_0_22[1].split())


def test_what_has_no_faithful_form_is_refused_by_name(from_0_22):
    project, output = from_0_22
    assert "LogisticRegression cannot be migrated" in " ".join(output.split())
    assert not (project.folder / "copies/LogisticRegression_multinomial.pkl").exists()


def test_steps_stop_at_a_reader_that_is_not_the_newest(project):
    save(project, "sklearn_1.0", *HARDEST, "splines_periodic", "subclass_encoder")
    for reader in ("sklearn_1.4", "sklearn_1.10"):
        assert all("changes" in outcome for outcome in run_steps(project, reader).values())
        assert faults(project, reader, "copies") == {}


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("writer", "reader", "name"),
    [
        ("0.20", "1.10", "isolation_new"),
        ("1.4", "1.5", "NMF_default"),
        ("1.6", "1.7", "pipeline_stateless_end"),
        ("1.6", "1.7", "pipeline_untagged_end"),
    ],
)
def test_verification_accepts_steps_that_few_pairs_of_releases_need(project, writer, reader, name):
    save(project, f"sk_{writer}", name)
    migrate(project, f"sk_{writer}", f"sk_{reader}", status=0)
    assert faults(project, f"sk_{reader}", "copies") == {}


@pytest.mark.sweep
@pytest.mark.parametrize("writer", RELEASES[2:-1])
def test_nearly_every_model_migrates_and_every_copy_agrees(project, writer):
    models = list(save(project, f"sk_{writer}").glob("*.pkl"))
    output = migrate(project, f"sk_{writer}", f"sk_{RELEASES[-1]}", status=None)
    assert faults(project, f"sk_{RELEASES[-1]}", "copies") == {}
    assert len(list(project.folder.glob("copies/*.pkl"))) >= 0.95 * len(models), output


@pytest.mark.sweep
@pytest.mark.parametrize("writer", RELEASES[:-1])
def test_every_step_is_right_in_every_reader(project, writer):
    save(project, f"sk_{writer}")
    for reader in RELEASES[max(RELEASES.index(writer) + 1, RELEASES.index("1.3")) :]:
        outcomes = run_steps(project, f"sk_{reader}")
        assert {name: one for name, one in outcomes.items() if "crashed" in one} == {}
        texts = {text for one in outcomes.values() for text in one.get("changes", ())}
        assert [text for text in texts if "no step knows" in text] == []
        for name, found in faults(project, f"sk_{reader}", "copies").items():
            assert [fault.partition(":")[0] for fault in found] == [LIMITS.get(name)], (name, found)
