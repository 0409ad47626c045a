"""The user's indexes and credentials apply, wherever they were given."""

import logging
import shutil
import sys
from importlib.metadata import version

import pytest
from packaging.version import Version

from package_index import installed, needing, write_wheel

pytestmark = pytest.mark.mostly_integration

PROJECT = '[project]\nname = "mylib"\nversion = "2"\n'
UPLOADED = {"upload-time": "2020-01-01T00:00:00Z"}


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "# See index-url in the manual.",
        '[tool.other]\nindex-url = "{other}"',
        '[[tool.uv.index]]\nname = "extra"\nurl = "{other}"',
        '[tool.uv]\nextra-index-url = ["{other}"]',
    ],
)
def test_pips_mirror_stays_the_default_index(user, other_index, text):
    needing(user, "mylib==1.0").write("../pyproject.toml", text.format(other=other_index.url))
    user.crossload("run")
    assert installed(user) == {"mylib": "1.0", "helper": "2.0"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[[tool.uv.index]]\nurl = "{url}"\ndefault = true'),
        ("pyproject.toml", '[tool.uv.pip]\nindex-url = "{url}"'),
        ("uv.toml", 'no-index = true\nfind-links = ["../other"]'),
        ("../config/uv/uv.toml", '[[index]]\nurl = "{url}"'),
    ],
)
def test_an_index_in_uvs_configuration_applies(user, other_index, name, text):
    needing(user, "mylib").write(name, text.format(url=other_index.add("mylib", "0.5").url))
    user.crossload("run")
    assert installed(user) == {"mylib": "0.5"}


def test_pips_extra_indexes_and_find_links_count(user, index, other_index, tmp_path):
    other_index.add("private", "1.0").add("helper", "0.1")
    write_wheel(tmp_path / "wheels", "loose", "1.0")
    text = f"""
    [global]
    index-url = {other_index.url}
    extra-index-url = {(tmp_path / "missing").as_uri()} {other_index.url}
    find-links = {tmp_path / "missing"} {tmp_path / "wheels"}
    [install]
    index-url = {index.url}
    """
    del user.variables["PIP_INDEX_URL"]
    user.variables["PIP_CONFIG_FILE"] = str(user.write("../pip.conf", text))
    needing(user, "private", "helper", "loose").crossload("run")
    assert installed(user) == {"private": "1.0", "helper": "2.0", "loose": "1.0"}


def test_a_pip_configuration_that_cannot_be_read_is_an_error(user):
    path = needing(user, "mylib").write("pip.conf", "index-url = in no section")
    assert "pip.conf" in user.crossload("lock", PIP_CONFIG_FILE=str(path), status=2)


@pytest.mark.quick
def test_a_401_is_named(user, index):
    index.login = "me:secret"
    user.write("pyproject.toml", PROJECT)
    assert "401 Unauthorized" in user.crossload("init", "--module", "mylib")
    output = needing(user, "mylib").crossload("run", status=3)
    assert "An index answered 401 Unauthorized.\nGive credentials" in output


def test_a_401_from_the_mirror_is_not_hidden_by_an_extra_index(user, index, other_index):
    index.login = "me:secret"
    user.variables["PIP_EXTRA_INDEX_URL"] = other_index.add("mylib", "0.5").url
    assert "401 Unauthorized" in needing(user, "mylib").crossload("lock", status=3)


@pytest.mark.quick
@pytest.mark.parametrize("given_in", ["url", "variables", "netrc"])
def test_credentials_apply(user, index, given_in):
    index.login, settings = "me:secret", ""
    if given_in == "url":
        user.variables["PIP_INDEX_URL"] = index.url.replace("//", "//me:secret@")
    elif given_in == "netrc":
        netrc = user.write("../netrc", "machine 127.0.0.1 login me password secret\n")
        user.variables["NETRC"] = str(netrc)
    else:
        settings = f'[[tool.uv.index]]\nname = "my-own"\nurl = "{index.url}"\ndefault = true'
        user.variables.update(UV_INDEX_MY_OWN_USERNAME="me", UV_INDEX_MY_OWN_PASSWORD="secret")
    user.write("pyproject.toml", PROJECT + settings)
    assert "mylib 1.0, 1.2" in user.crossload("init", "--module", "mylib")
    (user.folder / "matrix/cases/example.py").unlink()
    needing(user, "mylib").crossload("run")
    assert installed(user) == {"mylib": "1.2"}


def test_a_lock_installs_from_an_index_without_upload_times(user, index, tmp_path):
    needing(user, "mylib==1.0", more="as-of = 2021-01-01")
    assert "`as-of` needs upload times" in user.crossload("lock", status=2)
    index.details = UPLOADED
    user.crossload("lock", UV_CACHE_DIR=str(tmp_path / "dated"))
    index.details = None
    user.crossload("run", UV_EXCLUDE_NEWER="2021-01-01")
    assert installed(user) == {"mylib": "1.0", "helper": "2.0"}


def test_an_undated_wheel_of_pips_does_not_defeat_as_of(user, index, tmp_path):
    index.details = UPLOADED
    write_wheel(tmp_path / "wheels", "mylib", "9.0")
    needing(user, "mylib", more="as-of = 2021-01-01")
    user.crossload("lock", PIP_FIND_LINKS=str(tmp_path / "wheels"))
    assert user.read("matrix/locks/new.txt").endswith("\nmylib==1.2\n")


@pytest.mark.quick
@pytest.mark.xfail(
    Version(version("uv")) >= Version("0.14"),
    reason="uv refuses such metadata. Once this passes, its upper bound can be raised.",
)
def test_an_old_release_with_sloppy_metadata_installs(user, index):
    """As that of pytorch-lightning 1.5 to 1.8."""
    index.add("old", "1.0", "Requires-Python: >=3.6.*", "Requires-Dist: helper (>=1.0.*)")
    needing(user, "old").crossload("run")
    assert installed(user) == {"old": "1.0", "helper": "2.0"}


def test_the_disk_estimate_comes_from_the_index(user, index, other_index, tmp_path):
    index.details = {"size": shutil.disk_usage(tmp_path).free * 2}
    assert "new needs about" in needing(user, "mylib").crossload("run", status=3)


def test_a_small_package_with_a_large_ones_prefix_counts_as_small(user, index, monkeypatch):
    from crossload.environments.store import Environments
    from crossload.matrix.definition import read_matrix
    from crossload.progress import Progress

    index.add("torchmetrics", "1.0").details = {"size": 1_000_000}
    monkeypatch.setattr("os.environ", needing(user, "torchmetrics").variables)
    with Environments(read_matrix(user.folder / "matrix/matrix.toml"), Progress()) as environments:
        download = environments.to_download("new")
    assert (download, download.size) == ({"torchmetrics": "1.0"}, 2_000_000)


@pytest.mark.quick
def test_commands_are_logged_without_credentials(user, index):
    index.login = "me:secret"
    script = f"import logging; logging.basicConfig(level={logging.DEBUG})\n"
    script += "from crossload.cli import main; main()"
    url = index.url.replace("//", "//me:secret@")
    output = needing(user, "mylib").execute(sys.executable, "-c", script, "run", PIP_INDEX_URL=url)
    assert " pip install --exact " in output
    assert "secret" not in output
