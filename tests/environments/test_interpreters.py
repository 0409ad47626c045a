import pytest

from crossload.environments.interpreters import find_interpreter
from crossload.errors import MissingInterpreter
from crossload.progress import Progress


@pytest.mark.parametrize(
    ("version", "is_from_uv"), [("3.7", False), ("3.7.9", False), ("3.70", True)]
)
def test_uv_is_advised_only_for_a_python_that_it_has(tmp_path, monkeypatch, version, is_from_uv):
    for name in ("PATH", "PYENV_ROOT", "CROSSLOAD_STORE", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    with pytest.raises(MissingInterpreter) as raised:
        find_interpreter(version, Progress())
    assert ("uv python install" in str(raised.value)) == is_from_uv
    assert f"`pyenv install {version}`, or install micromamba" in str(raised.value)
