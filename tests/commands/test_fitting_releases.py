"""Which releases of a library with no plugin can have written a file, going by their source."""

import io
import pickle
import zipfile

import pytest

from crossload.commands.inspect import inspect_file
from crossload.commands.user_files.fitting_releases import misfit
from crossload.commands.user_files.release_source import facts_of
from crossload.reports.inspection import render
from support import zipped

PACKAGE = __name__.partition(".")[0]
BASE = "class Base:\n    def __init__(self, columns):\n        self.columns = columns\n"
SCALER = """
from .base import Base

class Scaler(Base):
    def __init__(self, columns):
        super().__init__(columns)
        {}

    def fit(self, rows):
        self.{} = 1
"""
RELEASES = {
    "1": {"shop/scaling.py": SCALER.format("pass", "mean_")},
    "2": {"shop/scaling.py": SCALER.format("pass", "center_")},
    "3": {"shop/scaling.py": SCALER.format("self.clip = False", "center_")},
    "4": {"shop/numeric.py": SCALER.format("self.clip = False", "center_")},
}


@pytest.mark.parametrize(
    ("module", "attributes", "expected"),
    [
        ("scaling", "columns mean_", "1"),
        ("scaling", "columns center_ my_own_note", "2"),
        ("scaling", "columns center_ clip", "3"),
        ("scaling", "columns", "12"),
        ("numeric", "columns center_ clip", "4"),
    ],
)
def test_the_releases_that_fit_best(module, attributes, expected):
    stored = ((f"shop.{module}:Scaler", tuple(attributes.split())),)
    wheels = {v: zipped({**files, "shop/base.py": BASE}) for v, files in RELEASES.items()}
    facts = {
        v: facts_of(zipfile.ZipFile(io.BytesIO(one)), dict(stored)) for v, one in wheels.items()
    }
    misfits = {version: misfit(one, stored, facts.values()) for version, one in facts.items()}
    assert "".join(v for v in misfits if misfits[v] == min(misfits.values())) == expected


class Vectors:
    def __init__(self):
        vars(self).update({f"word_{number}": number for number in range(5000)})
        self.history = [{PACKAGE: "4.1.0"}, {PACKAGE: "4.2.0"}]


def test_inspect_shows_a_librarys_own_stamp_on_one_screen(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(Vectors()))
    found = inspect_file(tmp_path / "model.pkl")
    assert found.versions[PACKAGE].version == "4.2.0"
    assert len(render(found).splitlines()) < 40
    assert len(render(found, is_whole=True).splitlines()) > 5000
