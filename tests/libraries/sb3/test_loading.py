"""The loading API, run by the real libraries."""

import io
import subprocess

import pytest

from crossload.portable.formats import bytecode, pickle_graph
from support import GOLDEN, real_python, run_script

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("reader", ["sb3_1.2", "sb3_2.9"])
def test_the_contract(project, reader):
    assert "Ran 9 tests" in run_script(project, reader, "loading_api.py", GOLDEN)


@pytest.mark.parametrize(("writer", "agents"), [("sb3_0.8", 6), ("contrib_1.7", 12)])
@pytest.mark.sweep
def test_the_oldest_files_and_contribs_load_in_the_newest_release(project, writer, agents):
    run_script(project, writer, "save_agents.py", "agents")
    warned = dict(
        map(str.split, run_script(project, "contrib_2.9", "load_agents.py", "agents").splitlines())
    )
    assert len(warned) == agents
    assert [name for name, count in warned.items() if count != "0"] == ["all_shared", "shared"]


FUNCTIONS = """
import cloudpickle, sys
def closures(value):
    others = [lambda p: -value, lambda p: p * value, lambda p: p, lambda: value]
    return [lambda p: value, lambda p: 0.25, *others]
sys.stdout.buffer.write(cloudpickle.dumps(closures(0.5)))
"""


@pytest.mark.parametrize(
    "writer", ["sb3_1.2", "sb3_1.4", "sb3_2.6", "sb3_2.9", "py_3.14", "py_3.15"]
)
def test_only_a_constant_is_taken_for_one(writer):
    data = subprocess.run(
        [real_python(writer), "-c", FUNCTIONS], capture_output=True, check=True
    ).stdout
    functions = map(bytecode.as_function, pickle_graph.read_pickle(io.BytesIO(data)))
    assert list(map(bytecode.constant_of, functions)) == [0.5, 0.25, None, None, None, None]
