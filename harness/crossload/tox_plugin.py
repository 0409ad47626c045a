"""Makes each environment of the matrix a tox environment, and adds `grid` and `golden`."""

import contextlib
import logging
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from tox.config.loader.memory import MemoryLoader
from tox.config.sets import ConfigSet
from tox.config.types import Command, EnvList
from tox.execute.api import Execute
from tox.execute.local_sub_process import LocalSubProcessExecutor
from tox.plugin import impl
from tox.report import HandledError
from tox.session.state import State
from tox.tox_env.errors import Fail, Skip
from tox.tox_env.installer import Installer
from tox.tox_env.package import Package
from tox.tox_env.register import ToxEnvRegister
from tox.tox_env.runner import RunToxEnv

from crossload.errors import CrossloadError
from crossload.matrix.definition import DEFAULT_LABEL, DEFAULT_PATH, Matrix, read_matrix
from crossload.progress import Progress

GRID = "grid"
GOLDEN = "golden"

#: tox asks for extra names before it has read tox.ini, but looks at them only afterwards.
_extra_names: list[str] = []


@impl
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    register.add_run_env(CrossloadToxEnv)


@impl
def tox_extend_envs() -> Iterable[str]:
    return _extra_names


@impl
def tox_add_core_config(core_conf: ConfigSet, state: State) -> None:
    default = core_conf["tox_root"] / DEFAULT_PATH
    core_conf.add_config("crossload_matrix", Path, default, "the matrix file of crossload")
    path = core_conf["tox_root"] / core_conf["crossload_matrix"]
    _extra_names.clear()
    if path == default and not path.exists():
        return
    try:
        matrix = read_matrix(path)
    except CrossloadError as error:
        raise HandledError(str(error)) from None
    CrossloadToxEnv.matrix, CrossloadToxEnv.state = matrix, state

    names = [environment.name for environment in matrix.environments]
    for taken in {GRID, GOLDEN}.intersection(names):
        raise HandledError(f"{path}: tox needs the name {taken!r}. Rename that environment.")
    for environment in matrix.environments:
        made_of = [*environment.requirements, *(p.written for p in environment.local_packages)]
        python = f"Python {environment.python}" if environment.python else "an existing environment"
        description = f"load saved models into {', '.join([python, *made_of])}"
        _define(state, environment.name, description, labels=matrix.labels_of(environment))
    _define(
        state,
        GRID,
        "show the grid of the environments that ran",
        labels={label for e in matrix.environments for label in matrix.labels_of(e)},
        depends=EnvList(names),
        parallel_show_output=True,
    )
    _define(state, GOLDEN, "add golden models: tox -e golden -- ENV")
    # A bare `tox` runs only what is in env_list, and would succeed without having run anything.
    listed = core_conf["env_list"].envs
    wanted = [*(environment.name for environment in matrix.labelled(DEFAULT_LABEL)), GRID]
    listed.extend([name for name in wanted if name not in listed])


def _define(state: State, name: str, description: str, **settings: Any) -> None:
    _extra_names.append(name)
    state.conf.memory_seed_loaders[name].append(
        MemoryLoader(
            base=[],  # [testenv] is meant for the project's own checks
            runner=CrossloadToxEnv.id(),
            description=description,
            # All of them: tox and the command line must find the same store, index and Pythons.
            pass_env=["*"],
            allowlist_externals=["*"],
            **settings,
        )
    )


class CrossloadToxEnv(RunToxEnv):
    """Its Python lies in crossload's store, which the command line shares."""

    matrix: Matrix
    state: State

    @staticmethod
    def id() -> str:
        return "crossload"

    @property
    def executor(self) -> Execute:
        return LocalSubProcessExecutor(self.options.is_colored)

    @property
    def installer(self) -> Installer[Any, Any]:
        return _NoInstaller(self)

    @property
    def runs_on_platform(self) -> str:
        return sys.platform

    @property
    def _external_pkg_tox_env_type(self) -> str:
        raise NotImplementedError

    @property
    def _package_tox_env_type(self) -> str:
        raise NotImplementedError

    def _register_package_conf(self) -> bool:
        return False

    def _build_packages(self) -> list[Package]:
        return []

    def _setup_env(self) -> None:
        super()._setup_env()
        arguments: list[str | Path]
        if self.name == GOLDEN:
            arguments = ["golden", "add", "-c", self.matrix.path, *self._extra_arguments()]
        else:
            arguments = self._report_arguments() if self.name == GRID else self._prepare_reader()
        command = Command([sys.executable, "-m", "crossload", *map(str, arguments)])
        self.conf.loaders.append(MemoryLoader(commands=[command]))

    @property
    def _page(self) -> list[str]:
        return ["--html", str(self.matrix.results_path.with_name("report.html"))]

    def _extra_arguments(self) -> tuple[str, ...]:
        return self.state.conf.pos_args(None) or ()

    def _results_of(self, name: str) -> Path:
        return self.state.envs[name].env_dir / "results.json"

    def _report_arguments(self) -> list[str | Path]:
        known = {environment.name for environment in self.matrix.environments}
        ran = [self._results_of(name) for name in self.state.envs.iter() if name in known]
        if not ran:
            return ["report", self.matrix.results_path, *self._page]
        return ["report", *ran, "--json", self.matrix.results_path, *self._page]

    def _prepare_reader(self) -> list[str | Path]:
        from crossload.environments.store import Environments
        from crossload.running.session import in_ci

        results = self._results_of(self.name)
        results.unlink(missing_ok=True)  # the grid must never show an earlier run's
        skips = str(getattr(self.options, "skip_missing_interpreters", "")).lower()
        is_strict = skips == "false" or (skips != "true" and in_ci())
        labels = [
            label for label in self.conf["labels"] if label in getattr(self.options, "labels", ())
        ]
        arguments: list[str | Path] = ["run", "-c", self.matrix.path, "-e", self.name]
        arguments += [f"--label={label}" for label in labels]
        arguments += ["--require-interpreters" if is_strict else "--skip-missing-interpreters"]
        arguments += [
            "--json",
            results,
            *(["--brief"] if GRID in list(self.state.envs.iter()) else self._page),
        ]
        arguments += self._extra_arguments()
        try:
            with Environments(self.matrix, _Logged()) as environments:
                environments.prepare([self.name], recreate=self.conf["recreate"])
        except CrossloadError as error:
            raise Fail(str(error)) from None
        if missing := environments.missing.get(self.name):
            if self.options.command not in ("exec", "e"):
                self._record_skipped_cells(arguments)
            raise (Fail if is_strict else Skip)(str(missing))
        self._paths = [environments.ready[self.name].executable.parent]
        return arguments

    def _record_skipped_cells(self, arguments: list[str | Path]) -> None:
        subprocess.run([sys.executable, "-m", "crossload", *arguments], capture_output=True)


class _NoInstaller(Installer[Any, Any]):
    def _register_config(self) -> None:
        pass

    def installed(self) -> list[str]:
        return []

    def install(self, arguments: Any, section: str, of_type: str) -> None:
        raise Fail("the packages of this environment are listed in crossload's matrix")


class _Logged(Progress):
    def note(self, message: str) -> None:
        logging.warning("%s", message)

    @contextlib.contextmanager
    def step(self, title: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
        self.note(title)
        yield lambda detail: logging.info("%s", detail)
