import os
import pickle
import select
import subprocess
import sys

import click
import pytest

from support import CHANGES_RATE, ONE_ENVIRONMENT, PLAIN_MATRIX

pytestmark = pytest.mark.mostly_integration

STOPS = """
def build(self):
    stage = "build" + "ing"
    breakpoint()
    return super().build()

def load(self, path):
    model = super().load(path)
    breakpoint()
    return model
"""
RAISES = """
def load(self, path):
    path.write_bytes(b"spoilt by the load")
    clue = 6 * 7
    raise KeyError("slope")
"""


def debug(project, cell, typed="", status=0, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "crossload", "debug", cell],
        cwd=project.folder,
        env={**project.variables, **variables},
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def kept_model(project, output):
    (line,) = (line for line in output.splitlines() if "The saved file is kept: " in line)
    return pickle.loads((project.folder / line.rpartition(": ")[2]).read_bytes())


@pytest.mark.quick
def test_an_exception_opens_pdb_and_the_file_is_kept(project):
    output = debug(project.with_cases(raises=RAISES), "raises", "p clue\nq\n", status=1)
    assert "(Pdb) 42" in output
    assert "raises/new/new/native: obscure" in output
    assert kept_model(project, output)["rate"] == 0.13
    assert not (project.folder / ".crossload/results.json").exists()


def test_breakpoints_stop_the_writer_and_the_reader_whatever_is_cached_or_limited(project):
    project.with_cases(PLAIN_MATRIX, stops=STOPS.replace("breakpoint()", "pass")).crossload("run")
    project.with_cases(f"timeout = 0.01\n{PLAIN_MATRIX}", stops=STOPS)
    typed = "p stage, __import__('sys').version_info[:2]\nc\np model['rate'] * 100\nc\n"
    # Each process reads ahead on a pipe, so this needs a terminal.
    output = on_a_terminal(project, "stops/old/new", typed.splitlines())
    assert "('building', (3, 7))" in output
    assert "13.0" in output
    assert "stops/old/new/native: exact" in output


def test_a_golden_model_and_a_fallback(project):
    mended = "def load_with_care(self, path):\n    breakpoint()\n    return super().load(path)"
    project.with_cases(changes=CHANGES_RATE + mended).crossload("golden", "add", "new")
    output = debug(project, "changes/golden:new/new", status=1)
    assert "Saving in" not in output
    assert "(Pdb)" not in output
    assert kept_model(project, output)["rate"] == 0.13
    assert "care: exact" in debug(project, "changes/golden:new/new/care", "c\n")
    assert "(Pdb)" not in debug(project, "changes/golden:new/new/care", PYTHONBREAKPOINT="0")


def test_quitting_at_a_breakpoint_gives_no_verdict(project):
    output = debug(project.with_cases(stops=STOPS), "stops", "q\ny\n", status=3)
    assert "has no verdict" in output
    assert "native:" not in output


def test_a_failing_build_a_crash_and_an_unclear_name(project):
    project.with_cases(
        f"{ONE_ENVIRONMENT}env = {{ CLUE = 'from the matrix' }}",
        fails="def build(self):\n    import os\n    raise ValueError('no data')",
        crashes="def load(self, path):\n    import os\n    os.abort()",
    )
    assert "'from the matrix'" in debug(project, "fails", "p os.environ['CLUE']\nc\n", status=2)
    output = debug(project, "crashes", status=1)
    assert "native: crashed" in output
    assert kept_model(project, output)
    assert "matches 2 cells" in debug(project, "*", status=2)


@pytest.mark.posix
def test_ctrl_c_opens_pdb_where_the_cell_hangs(project):
    hangs = "def load(self, path):\n    clue = 6 * 7\n    print('(Pdb) soon')\n    while True: pass"
    output = on_a_terminal(project.with_cases(hangs=hangs), "hangs", ["\x03", "p clue + 1", "q"])
    assert "43" in output.split()
    assert "has no verdict" in output
    project.assert_no_process_is_left(within=5)


def on_a_terminal(project, cell, lines):
    """Type each line after a prompt."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    # The first terminal that a session's leader opens becomes its own, and so sends it Ctrl-C.
    script = 'exec "$@" <"$0" >"$0" 2>&1'
    command = [sys.executable, "-m", "crossload", "debug", cell]
    output, typed = b"", 0
    with project.start("sh", "-c", script, os.ttyname(theirs), *command, NO_COLOR="1") as process:
        while select.select([ours], [], [], 0.1)[0] or process.poll() is None:
            if select.select([ours], [], [], 0)[0]:
                output += os.read(ours, 4096)
            if typed < min(len(lines), output.count(b"(Pdb) ")):
                os.write(ours, lines[typed].encode() + (b"" if lines[typed] == "\x03" else b"\n"))
                typed += 1
    os.close(ours)
    os.close(theirs)
    return click.unstyle(output.decode())
