"""Whatever a case does, the cell after it meets a fresh process, and nothing is left running."""

import textwrap

import pytest

from support import ONE_ENVIRONMENT, Project

pytestmark = [pytest.mark.integration, pytest.mark.posix]

SLEEPER = "[sys.executable, '-c', 'import time; time.sleep(600)']"
#: What a case does before it loads, and the verdict that it gets.
MISDEEDS = {
    "floods": ("for _ in range(300): os.write(1, bytes(1 << 20))", "exact"),
    "floods_for_ever": ("while True: print('x' * 999, file=sys.stderr)", "crashed"),
    "floods_with_warnings": (
        "for n in range(50_000): __import__('warnings').warn(str(n))",
        "exact",
    ),
    "reads_input": ("assert sys.stdin.read() == ''", "exact"),
    "asks": ("input('Go on? ')", "obscure"),
    "leaves_a_thread": ("threading.Thread(target=time.sleep, args=(600,)).start()", "exact"),
    "leaves_a_child": (f"subprocess.Popen({SLEEPER})", "exact"),
    "leaves_a_daemon": (f"subprocess.Popen({SLEEPER}, start_new_session=True)", "exact"),
    "leaves_a_fork": ("os.fork() or time.sleep(600)", "exact"),
    "changes_folder": ("os.chdir('/')", "exact"),
    "litters": ("open('litter', 'w').close(); tempfile.mkstemp()", "exact"),
    "patches_modules": (
        "os.environ['PATCHED'] = builtins.patched = '1'; pickle.dumps = 0",
        "exact",
    ),
    "patches_its_base": ("type(self).__base__.patched = True", "exact"),
    "ignores_signals": (
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(600)",
        "crashed",
    ),
    "kills_its_group": ("os.killpg(0, signal.SIGKILL)", "crashed"),
    "exhausts_memory": ("hoard = [b'x' * 10**7 for _ in range(400)]; time.sleep(600)", "crashed"),
    "has_a_child_exhaust_it": (
        "subprocess.run([sys.executable, '-c', 'import time; a = \"x\" * 10**9; time.sleep(600)'])",
        "crashed",
    ),
}
IMPORTS = "import builtins, os, pickle, signal, subprocess, sys, tempfile, threading, time"
IS_FRESH = """
assert os.listdir('.') == os.listdir(tempfile.gettempdir()) == []
assert 'PATCHED' not in os.environ and callable(pickle.dumps)
assert not hasattr(builtins, 'patched') and not hasattr(self, 'patched')
assert threading.active_count() == 1
assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
"""


def before_loading(code):
    body = textwrap.indent(f"{IMPORTS}\n{code}\nreturn super().load(path)", "    ")
    return f"def load(self, path):\n{body}"


@pytest.fixture(scope="module", params=["fork", "process"])
def project(request, tmp_path_factory, store):
    """Cases run one at a time in the order of their names, so each misdeed has its witness next."""
    cases = {name: before_loading(code) for name, (code, _) in MISDEEDS.items()}
    cases.update({f"{name}0": before_loading(IS_FRESH) for name in MISDEEDS})
    project = Project(tmp_path_factory.mktemp("unruly"), store)
    project.with_cases(f'timeout = 10\nmemory = "300MB"\n{ONE_ENVIRONMENT}', **cases)
    project.crossload("run", "--jobs", "1", "--isolation", request.param, status=1)
    return project


@pytest.mark.parametrize("name", MISDEEDS)
@pytest.mark.sweep
def test_the_next_cell_is_unaffected(project, name):
    verdicts = project.verdicts()
    assert verdicts[f"{name}/new/new/native"] == MISDEEDS[name][1]
    assert verdicts[f"{name}0/new/new/native"] == "exact"


@pytest.mark.parametrize("name", ["exhausts_memory", "has_a_child_exhaust_it"])
def test_the_memory_cap_is_named(project, name):
    assert "the memory cap" in project.cells()[f"{name}/new/new/native"]["summary"]


def test_nothing_is_left(project):
    project.assert_no_process_is_left()
    assert len(project.read(".crossload/results.json")) < 200_000
