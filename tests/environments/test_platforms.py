"""Writers are chosen from what a platform can install. uv's resolver for it gives the truth."""

import json
import sys

import pytest

from package_index import installed, needing, write_wheel
from support import ONE_ENVIRONMENT, PYTHON, golden_file, light_python

#: Prints the environments that crossload would try for some files on another kind of machine.
PLAN = """
import json, platform, sys
from pathlib import Path

system, machine = sys.argv.pop(1), sys.argv.pop(1)
platform.system, platform.machine = (lambda: system), (lambda: machine)
from crossload.cli import main
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.models import read_model
from crossload.commands.user_files.writers import Planner, WriterOptions
from crossload.commands.user_files.models import Supplied

if sys.argv[1] == "check":
    main()
models = [read_model(FoundFile(name, Path(name), True), Supplied(), None) for name in sys.argv[1:]]
plans = [Planner(WriterOptions(), {}).plan([model])[model].environments for model in models]
print(json.dumps([[[e.python, e.as_of, *e.requirements] for e in p] for p in plans], default=str))
"""
MACHINES = {
    "aarch64-apple-darwin": ("Darwin", "arm64"),
    "x86_64-apple-darwin": ("Darwin", "x86_64"),
    "aarch64-manylinux_2_28": ("Linux", "aarch64"),
    "x86_64-pc-windows-msvc": ("Windows", "AMD64"),
}
APPLE_SILICON = "aarch64-apple-darwin"


def scaler_of(project, version):
    """An unfitted scaler, whose only sign of its age is the version that it states."""
    state = f"(dV_sklearn_version\nV{version}\nsb."
    text = "\x80\x02csklearn.preprocessing\nStandardScaler\n)\x81"
    path = project.folder / f"{version}.pkl"
    path.write_bytes(f"{text}{state}".encode("latin1"))
    return path


def plans_on(project, machine, *files):
    return json.loads(project.execute(sys.executable, "-c", PLAN, *MACHINES[machine], *files))


def test_apple_silicon_gets_a_patch_release_and_a_python_that_it_has_wheels_for(lone_project):
    patched, too_old = plans_on(
        lone_project, APPLE_SILICON, *(scaler_of(lone_project, v) for v in ("1.0.1", "0.24.2"))
    )
    assert all("scikit-learn==1.0.2" in plan and plan[0] != "3.7" for plan in patched)
    assert (bool(patched), too_old) == (True, [])


def test_a_writer_that_the_platform_cannot_have_is_named_at_once(lone_project):
    command = ["check", scaler_of(lone_project, "0.24.2"), "--python", light_python()]
    output = lone_project.execute(sys.executable, "-c", PLAN, "Darwin", "arm64", *command, status=1)
    told = output.splitlines()[1]  # after the reader
    assert "scikit-learn 0.24.2 has no wheel for Python 3.9 on Apple Silicon. Run crossload" in told
    assert "building" not in output


@pytest.mark.integration
@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.sweep
def test_the_first_writer_resolves_on_that_platform(lone_project, machine):
    versions = ("0.22.1", "0.24.2", "1.0", "1.0.2", "1.1.1", "1.2.2", "1.5.0")
    files = [scaler_of(lone_project, version) for version in versions]
    files += [golden_file(f"sb3_{name}") for name in ("1.2/a2c", "1.4/ppo", "2.0/ppo", "2.3/ppo")]
    plans = [plan[0] for plan in plans_on(lone_project, machine, *files) if plan]
    assert len(plans) >= len(files) - 2
    for python, date, *packages in plans:
        wanted = lone_project.write("wanted.in", "\n".join(packages))
        compiled = ("numpy", "scipy", "pandas", "scikit-learn", "matplotlib", "pillow")
        lone_project.uv(
            *("pip", "compile", wanted, "--quiet", "--python", sys.executable),
            *(f"--python-version={python}.99", f"--python-platform={machine}"),
            *(f"--only-binary={name}" for name in compiled),
            *([f"--exclude-newer={date}T23:59:59Z"] if date else []),
        )


@pytest.mark.parametrize("is_locked", [True, False])
def test_an_environment_with_no_wheel_here_is_skipped_before_any_is_built(user, index, is_locked):
    """As torch 2.16 is on an Intel Mac."""
    write_wheel(index.folder, "elsewhere", "1.0")
    far = f'[[environment]]\nname = "far"\npython = "{PYTHON}"\npackages = ["elsewhere"]\n'
    needing(user, "mylib").edit("matrix/matrix.toml", ONE_ENVIRONMENT, far + ONE_ENVIRONMENT)
    if is_locked:
        user.crossload("lock", UV_NO_CACHE="1")
    (wheel,) = index.folder.glob("elsewhere-*")
    wheel.rename(str(wheel).replace("-any.", "-linux_s390x."))
    output = user.crossload("run")
    assert output.index("which has no wheel for") < output.index("building new")
    assert installed(user) == {"mylib": "1.2"}
    assert user.verdicts()["sound/far/new/native"] == "skipped"
    user.crossload("run", CI="true", status=3)
