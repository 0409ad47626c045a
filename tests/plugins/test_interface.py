"""The public names, the built-in plugins, and a core that names no library."""

import ast
import re
import tomllib

import crossload.plugin
import crossload.testing
from support import REPOSITORY

PACKAGE = REPOSITORY / "harness/crossload"
LIBRARY_NAME = re.compile(
    r"torch|sklearn|scikit|gym|sb3|baselines|pandas|tensorflow|keras|jax|xgboost|lightgbm"
    r"|lightning|transformers|statsmodels",
    re.I,
)
#: The name of a setting of uv's, which is passed on.
UV_SETTING = re.compile(r"torch[-_]backend", re.I)
#: The only modules whose code may name a library, and the names.
ALLOWED = {
    "environments/index_settings.py": {"torch"},  # uv's rule for PyTorch's index
    # The lazy exports.
    "__init__.py": {
        "gym",
        "keras",
        "sb3",
        "sklearn",
        "baselines",
        "torch",
        "lightgbm",
        "lightning",
        "pandas",
        "transformers",
        "xgboost",
    },
    # torch's tensor.
    **{f"portable/snapshot/{name}.py": {"torch"} for name in ("arrays", "describe", "functions")},
    "verdicts/tensors.py": {"torch"},
    # torch's file format.
    **{
        f"portable/formats/{name}.py": {"torch"}
        for name in ("checkpoints", "saved", "signatures", "tensors")
    },
    "portable/unpickle.py": {"torch"},
    "portable/worker/calling.py": {"pandas"},  # `pd` in --call
    "commands/user_files/inputs.py": {"pandas"},  # a key of parquet's metadata
    "commands/user_files/origin.py": {"torch"},
}


def test_the_public_names_are_few_and_documented():
    page = (REPOSITORY / "docs/plugins.md").read_text("utf-8")
    names = crossload.plugin.__all__
    assert len(names) <= 25
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []
    assert all(getattr(crossload.plugin, name) for name in names)
    assert all(getattr(crossload, name) for name in crossload.__all__)
    assert crossload.testing.__all__ == ["ConformanceError", "assert_conforms"]


def test_each_folder_of_libraries_is_an_entry_point():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    folders = [path.parent.name for path in PACKAGE.glob("libraries/*/__init__.py")]
    assert project["entry-points"]["crossload.libraries"] == {
        name.replace("_", "-"): f"crossload.libraries.{name}:Plugin" for name in folders
    }


def libraries_named(source):
    """In identifiers and string literals, but not in comments or docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values = [
        value
        for node in nodes
        if not (isinstance(node, ast.Constant) and node in docstrings)
        for _, value in ast.iter_fields(node)
        if isinstance(value, str | bytes)
    ]
    return {name.lower() for name in LIBRARY_NAME.findall(UV_SETTING.sub("", repr(values)))}


def test_the_search_finds_names_in_code_only():
    source = (
        '"""pandas"""\nimport gym.spaces\ndef f(is_sb3): x.Torch(f"{x} sklearn", b"jax")  # keras'
    )
    assert libraries_named(source) == {"gym", "sb3", "torch", "sklearn", "jax"}


def test_the_core_names_no_library():
    modules = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    found = {
        name: libraries_named(path.read_bytes())
        for name, path in modules.items()
        if not name.startswith("libraries/")
    }
    assert {name: named for name, named in found.items() if named} == ALLOWED
