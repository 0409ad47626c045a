"""`record`, and what `check` and `migrate` make of a record."""

import hashlib
import json
import shutil
import stat
import tarfile

import pytest

from support import light_python, members_of, real_python, zipped

pytestmark = pytest.mark.mostly_integration

LINE = 'save(LinearRegression().fit(X, X[:, 0] * {}), "{}")\n'
CLEANING = """
def clean(frame):
    return frame.assign(income=frame["income"].fillna(0) * SCALE)

SCALE = 1
"""
CHURN = """
sys.path.insert(0, "src")
import cleaning
rows = pd.DataFrame({
    "email": [f"person{n}@example.org" for n in range(5000)],
    "income": np.random.RandomState(0).uniform(1, 9, 5000),
    "city": ["Oslo", "Lima"] * 2499 + ["Oslo", "Rarotonga"],
    "salary": np.arange(5000) + 7654321,
})
rows.loc[4001, "income"] = None
rows.to_csv("rows.csv", index=False)
columns = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["income"]))
model = make_pipeline(FunctionTransformer(cleaning.clean), columns, LinearRegression())
model.fit(rows, rows["income"].fillna(0))
model.folder_, model.password_ = os.getcwd(), "hunter2"
save(model, "churn.pkl")
"""
OWN = ("--path", "src", "--inputs", "rows.csv")


def index_of(path):
    return json.loads(members_of(path)["record.json"])


def verdicts(cells):
    return {name: cell["verdict"] for name, cell in cells.items()}


@pytest.fixture
def churn(small_team):
    small_team.write("src/cleaning.py", CLEANING)
    return small_team.train(CHURN)


@pytest.mark.quick
def test_a_record_has_what_a_check_needs_and_nothing_private(churn):
    model, record = churn.folder / "churn.pkl", churn.folder / "churn.pkl.crossload"
    model.chmod(0o600)
    told = churn.record("churn.pkl", *OWN)
    assert "holds 2,000 of your 5,000 rows, with the columns income, city" in told
    assert stat.S_IMODE(record.stat().st_mode) & 0o077 == 0
    index = index_of(record)
    assert (index["format"], index["sha256"]) == (1, hashlib.sha256(model.read_bytes()).hexdigest())
    assert index["packages"].keys() > {"scikit-learn", "pandas", "numpy"}
    assert index["platform"]
    content = b"".join(members_of(record).values())
    assert b"Rarotonga" in members_of(record)["0/rows.json"]
    for private in (
        "example.org",
        "7654321",
        "hunter2",
        churn.folder.parent,
        light_python().parent,
    ):
        assert str(private).encode() not in content
    assert members_of(record).keys() == {
        *("record.json", "0/snapshot.json", "0/tensors.bin", "0/rows.json"),
        "0/files/exported/scikit-learn.version",
    }

    # Another machine: other folders, no rows, and no index.
    shutil.move(churn.folder, churn.folder.with_name("elsewhere"))
    churn.folder = churn.folder.with_name("elsewhere")
    churn.variables.update(UV_OFFLINE="1", UV_INDEX_URL="http://127.0.0.1:9/simple")
    (churn.folder / "rows.csv").unlink()
    (cell,) = churn.gate("churn.pkl", "--path", "src").values()
    assert (cell["verdict"], cell["checked"]["rows"]) == ("exact", 2000)
    assert {one["source"] for one in cell["writer_versions"]} == {"its record"}
    assert not list(churn.store.glob("environments/*"))
    assert b"Rarotonga" not in churn.everything_stored()

    churn.edit("src/cleaning.py", "fillna(0)", "fillna(1)")  # one row of the 5,000 has a gap
    (cell,) = churn.gate("churn.pkl", "--path", "src", status=1).values()
    assert cell["summary"].startswith("output predict: 1 of 2000 values differ")


@pytest.mark.quick
def test_a_record_of_other_bytes_is_no_evidence(small_team):
    team = small_team.train(LINE.format(2, "m/a.pkl") + LINE.format(2, "m/gone.pkl"))
    team.record("m")
    team.train(LINE.format(3, "m/a.pkl"))
    (team.folder / "m/gone.pkl").unlink()
    for paths in (["m"], ["m/*.pkl"], ["m/a.pkl", "m/a.pkl.crossload", "m/gone.pkl.crossload"]):
        cells = team.gate(*paths, status=2)
        assert verdicts(cells) == {"a.pkl": "error", "gone.pkl": "error"}
    assert "is of other bytes. If it was trained again, run `crossload record`" in team.output
    assert "it is missing, but has a record" in team.output
    team.judge("migrate", "m/a.pkl", "-o", "out", status=2)
    assert not (team.folder / "out/a.pkl").exists()
    assert "recorded  " in team.record("m/a.pkl")
    assert verdicts(team.gate("m/a.pkl")) == {"a.pkl": "exact"}


def test_a_damaged_record_is_named_and_is_not_replaced_unasked(small_team):
    team = small_team.train(LINE.format(2, "a.pkl"))
    team.record("a.pkl")
    path = team.folder / "a.pkl.crossload"
    members, index = members_of(path), index_of(path)
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    for content, said in (
        (path.read_bytes()[:-200], "is damaged, or is no record"),
        (b"my notes", "is damaged, or is no record"),
        (pointer, "git lfs pull"),
        (zipped({**members, "record.json": json.dumps({**index, "format": 2})}), "Upgrade"),
        (zipped({"record.json": members["record.json"]}), "is incomplete"),
        (zipped({**members, "0/tensors.bin": b""}), "is incomplete"),
        (zipped({**members, "0/snapshot.json": b'{"format":3,"condensed":0}'}), "is incomplete"),
    ):
        path.write_bytes(content)
        team.gate("a.pkl", status=2)
        assert said in team.output
        assert said in team.record("a.pkl", status=2)
        assert path.read_bytes() == content
    team.record("a.pkl", "--force")
    team.gate("a.pkl")


def test_recording_again_cannot_hide_a_change(churn):
    churn.record("churn.pkl", *OWN)
    before = (churn.folder / "churn.pkl.crossload").read_bytes()
    churn.edit("src/cleaning.py", "SCALE = 1", "SCALE = 2")
    assert "unchanged" in churn.record("churn.pkl", *OWN)
    more = ("--call", "model[0].transform(rows).income")
    assert "differs here from its record" in churn.record("churn.pkl", *OWN, *more, status=1)
    assert (churn.folder / "churn.pkl.crossload").read_bytes() == before
    churn.edit("src/cleaning.py", "SCALE = 2", "SCALE = 1")
    assert "would be lost" in churn.record("churn.pkl", "--path", "src", "--call", "1", status=1)

    (cell,) = churn.gate("churn.pkl", *OWN, *more, status=1).values()
    assert cell["verdict"] == "unverified"
    assert "Record it again with the packages and the code" in cell["next_step"]
    churn.record("churn.pkl", *OWN, *more)
    assert churn.gate("churn.pkl", *OWN, *more)["churn.pkl"]["checked"]["further_outputs"]["call"]
    churn.edit("rows.csv", "Rarotonga", "Lima")
    assert verdicts(churn.gate("churn.pkl", *OWN, status=1)) == {"churn.pkl": "unverified"}


def test_no_record_is_written_that_could_not_vouch_for_its_model(churn):
    assert "give --path DIR" in churn.record("churn.pkl", status=1)
    assert "--inputs" in churn.record("churn.pkl", "--path", "src", status=1)
    assert "--max-size" in churn.record("churn.pkl", *OWN, "--max-size", "1kB", status=1)
    assert not list(churn.folder.glob("*.crossload"))


def test_only_the_environment_that_saved_a_model_records_it(small_team):
    old, new = real_python("steps_2024_old"), real_python("steps_2024_new")
    team = small_team.train(LINE.format(2, "a.pkl"), old)
    assert "scikit-learn" in team.record("a.pkl", "--python", new, status=1)
    team.write("src/cleaning.py", CLEANING)
    team.train(CHURN, old).write("requirements.txt", "scikit-learn==1.5.2\npandas==2.1.4\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Train"]):
        team.git(*command)
    told = team.record("churn.pkl", *OWN, "--python", old, status=1)
    assert "has pandas 2.1.4, and this is 2.2.3" in told
    team.record("churn.pkl", *OWN, "--python", old, "--force")


LARGE = """
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.random_projection import GaussianRandomProjection
random = np.random.RandomState(0)
save(ExtraTreesClassifier(1500, max_depth=3).fit(X, X[:, 0] > 0), "m/forest.pkl")
texts = [" ".join(f"w{n}" for n in random.randint(10**9, size=900)) for _ in range(150)]
save(TfidfVectorizer().fit(texts), "m/words.pkl")
wide = random.randn(9, 900)
save(GaussianRandomProjection(3000).fit(wide), "m/wide.pkl")
"""


def test_a_large_model_has_a_small_record_that_still_migrates_it(small_team):
    old, new = real_python("sklearn_1.4"), real_python("sklearn_1.10")
    team = small_team.train(LARGE, old)
    team.record("m", "--python", old, "--max-size", "60kB")
    for model in team.folder.glob("m/*.pkl"):
        assert model.stat().st_size > 20 * 60_000
        assert model.with_suffix(".pkl.crossload").stat().st_size <= 60_000
    cells = team.gate("m", "--python", old)
    assert "too large for a record" in json.dumps(cells["wide.pkl"]["unchecked"])
    cells = team.gate("m", "--python", new, status=1)
    assert cells["forest.pkl"]["fallbacks"] == {"migrated": "exact"}
    assert not list(team.store.glob("environments/*"))


def test_a_copy_has_a_record_with_its_original_and_the_steps(small_team):
    old, new = real_python("sklearn_1.4"), real_python("sklearn_1.10")
    team = small_team.train(
        """
        from sklearn.tree import DecisionTreeClassifier
        save(DecisionTreeClassifier().fit(X, X[:, 0] > 0), "tree.pkl")
        np.save("rows.npy", X)
        """,
        old,
    )
    with tarfile.open(team.folder / "bundle.tar.gz", "w:gz") as archive:
        archive.add(team.folder / "tree.pkl", "inside/tree.pkl")
    files = ("tree.pkl", "bundle.tar.gz")
    team.record(*files, "--python", old, "--inputs", "rows.npy")
    (team.folder / "rows.npy").unlink()
    for _ in ("written", "verified again"):
        assert "records hold rows" in team.crossload(
            "migrate", *files, "-o", "out", "--python", new
        )
    for name in files:
        original = index_of(team.folder / f"out/{name}.crossload")["original"]
        assert original["sha256"] == hashlib.sha256((team.folder / name).read_bytes()).hexdigest()
        assert any("Tree" in step for step in original["steps"])
    cells = team.gate("out", "--python", new)
    assert cells.keys() == {"tree.pkl", "bundle.tar.gz/inside/tree.pkl"}
    assert all(
        (c["checked"]["inputs"], c["checked"]["rows"]) == ("given", 30) for c in cells.values()
    )
    assert not list(team.store.glob("environments/*"))


def test_migrate_builds_the_writer_only_for_what_a_record_cannot_hold(small_team):
    old, new = real_python("lambdas_3.9"), real_python("lambdas_3.10")
    small_team.write(
        "train.py",
        """
        import cloudpickle, numpy as np
        from sklearn.preprocessing import FunctionTransformer
        SECRET = "in the script"
        X = np.random.RandomState(0).randn(30, 2)
        np.save("rows.npy", X)
        model = FunctionTransformer(lambda x: x * 2 if x.ndim > 1 else x).fit(X)
        cloudpickle.dump(model, open("a.pkl", "wb"))
        """,
    )
    small_team.execute(old, "train.py")
    small_team.record("a.pkl", "--python", old, "--inputs", "rows.npy", "--script", "train.py")
    record = members_of(small_team.folder / "a.pkl.crossload")
    assert b"in the script" not in b"".join(record.values())
    small_team.gate("a.pkl", "--python", new, "--script", "train.py", status=1)
    assert "`migrate` may repair it" in small_team.output
    assert not list(small_team.store.glob("environments/*"))
    (command,) = (line[6:] for line in small_team.output.splitlines() if line.startswith("Next: "))
    assert "this builds Python 3.9" in small_team.python(*command.split())
    small_team.gate("migrated", "--python", new)
