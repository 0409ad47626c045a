"""A disk that fills, or is read-only: a real file system, mounted where only the test sees it."""

import subprocess

import pytest

from support import CHANGES_RATE, ONE_ENVIRONMENT, case_class

pytestmark = [
    pytest.mark.mostly_integration,
    pytest.mark.linux,
    pytest.mark.tools("unshare", "nsenter", "mount"),
]

RIGHT = {"changes/new/new/native": "wrong", "large/new/new/native": "exact"}
LARGE = 'def build(self): return {**super().build(), "weights": bytes(range(256)) * 2000}'
ROOMY = "size=200m"


class Disk:
    def __init__(self, project, folder):
        self.project, self.folder = project, folder

    def remount(self, options):
        self.project.execute("mount", "-t", "tmpfs", "-o", f"remount,{options}", "x", self.folder)

    def leave(self, kilobytes):
        used = self.project.execute("df", "--output=used", "-k", self.folder).split()[-1]
        self.remount(f"size={max(4, int(used) + kilobytes)}k")


@pytest.fixture
def disk(lone_project, tmp_path):
    """The store lies on it."""
    folder = tmp_path / "disk"
    folder.mkdir()
    script = f'mount -t tmpfs -o {ROOMY} x "$0" && echo mounted && cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("the kernel does not let users mount a file system")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        lone_project.prefix = [*enter, "env", f"--chdir={lone_project.folder}"]
        lone_project.variables["CROSSLOAD_STORE"] = str(folder / "store")
        lone_project.with_cases(changes=CHANGES_RATE, large=LARGE)
        yield Disk(lone_project, folder)


def fails_for_lack_of_room(project, *arguments):
    output = project.crossload(*arguments, status=3)
    assert "Free some" in output
    project.assert_no_process_is_left()


def goes_on_correctly(project, disk):
    disk.remount(f"rw,{ROOMY}")
    project.crossload("run", status=1)
    assert project.verdicts() == RIGHT


@pytest.mark.parametrize("kilobytes", [0, 8, 40, 100, 400, 900, 1400, 2000])
def test_it_fills_at_any_point_of_a_run(lone_project, disk, kilobytes):
    """From before the environment is made, by way of the save, to the middle of the load."""
    disk.leave(kilobytes)
    fails_for_lack_of_room(lone_project, "run")
    goes_on_correctly(lone_project, disk)


@pytest.mark.quick
@pytest.mark.parametrize(
    "then", ["raise RuntimeError('unexpected position')", "raise", "return None", "os.abort()"]
)
def test_a_load_that_fills_it_is_no_verdict_on_the_model(lone_project, disk, then):
    fills = f"""
    def load(self, path):
        import os
        try:
            path.with_name("unpacked").write_bytes(bytes(50_000_000))
        except OSError:
            {then}
        return super().load(path)
    """
    lone_project.with_cases(changes=CHANGES_RATE, large=fills)
    disk.leave(20_000)
    fails_for_lack_of_room(lone_project, "run", "--jobs", "1")
    goes_on_correctly(lone_project, disk)


def test_it_fills_during_an_install(lone_project, disk):
    lone_project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}packages = ["numpy==2.3.5"]')
    disk.leave(42_000)  # more than the estimate for numpy, and less than it takes
    assert "No space left" in lone_project.crossload("run", status=3)
    goes_on_correctly(lone_project, disk)


def test_it_fills_while_golden_models_are_added(lone_project, disk, tmp_path):
    lone_project.variables["CROSSLOAD_STORE"] = str(tmp_path / "store")
    lone_project.with_cases(f'golden-models = "{disk.folder}"\n{ONE_ENVIRONMENT}', sound="")
    lone_project.crossload("golden", "add", "new")
    lone_project.write("matrix/cases/more.py", "from ._base import Base" + case_class("b", LARGE))
    disk.leave(300)
    fails_for_lack_of_room(lone_project, "golden", "add", "new")
    assert "1 golden model " in lone_project.crossload("golden", "verify")
    disk.remount(ROOMY)
    lone_project.crossload("golden", "add", "new")
    assert "2 golden models" in lone_project.crossload("golden", "verify")


def test_earlier_results_survive_a_write_that_does_not_fit(lone_project, disk, tmp_path):
    lone_project.variables["CROSSLOAD_STORE"] = str(tmp_path / "store")
    results = disk.folder / "results.json"
    lone_project.crossload("run", "-k", "large", "--json", results)
    disk.leave(0)
    fails_for_lack_of_room(lone_project, "run", "--json", results)
    assert "1 cell: 1 exact" in lone_project.crossload("report", results)


@pytest.mark.quick
@pytest.mark.parametrize("command", [["run"], ["golden", "add", "new"], ["clean"]])
@pytest.mark.parametrize("is_built", [False, True])
def test_a_read_only_store(lone_project, disk, command, is_built):
    if is_built:
        lone_project.crossload("run", status=1)
    elif command == ["clean"]:
        command = ["run", "--no-cache"]
    disk.remount("ro")
    output = lone_project.crossload(*command, status=3)
    assert "Read-only file system" in output
    assert "CROSSLOAD_STORE can name another" in output
    goes_on_correctly(lone_project, disk)
