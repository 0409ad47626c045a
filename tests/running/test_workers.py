import pytest

from support import ONE_ENVIRONMENT, finish, site_packages

ANNOUNCES = """
def load(self, path):
    import os, time, warnings
    warnings.warn(f"{{os.getpid()}} {{os.getppid()}}")
    open(os.path.join({folder!r}, f"{{os.getpid()}}.pid"), "w").close()
    while {waits}:
        time.sleep(0.01)
    return super().load(path)
"""


def announcing(folder, waits="False"):
    return ANNOUNCES.format(folder=str(folder), waits=waits)


@pytest.mark.posix
@pytest.mark.parametrize("isolation", ["fork", "process"])
def test_each_cell_has_a_process_of_its_own_and_they_run_side_by_side(project, tmp_path, isolation):
    meets = announcing(
        tmp_path, f"sum(n.endswith('.pid') for n in os.listdir({str(tmp_path)!r})) < 3"
    )
    project.with_cases(one=meets, two=meets, three=meets)
    run = project.start_crossload("run", "--jobs", "3", "--isolation", isolation)
    finish(run)
    said = [cell["warnings"][0]["message"].split() for cell in project.cells().values()]
    assert len({pid for pid, _ in said}) == 3
    (parent,) = {int(parent) for _, parent in said}
    assert (parent == run.pid) is (isolation == "process")


def test_a_library_that_starts_a_thread_is_not_forked(project, tmp_path):
    project.uv("venv", ".venv")
    site = site_packages(project.folder / ".venv")
    (site / "threaded.py").write_text(
        "import threading, time\n"
        "thread = threading.Thread(target=time.sleep, args=(600,), daemon=True)\nthread.start()"
    )
    body = """
    def build(self):
        import threaded
        assert threaded.thread.is_alive()
        return super().build()
    """
    project.with_cases('[[environment]]\nname = "new"\ninterpreter = "../.venv"', needs_it=body)
    project.crossload("run")
    assert project.verdicts() == {"needs_it/new/new/native": "exact"}


def test_a_store_that_cannot_be_written(project):
    blocked = project.with_cases(ONE_ENVIRONMENT, sound="").write("a file", "")
    output = project.crossload("run", CROSSLOAD_STORE=str(blocked / "store"), status=3)
    assert "a file/store" in output
    assert "CROSSLOAD_STORE can name another" in output
