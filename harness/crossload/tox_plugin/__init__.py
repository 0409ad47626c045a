"""The tox plugin's hooks.

Every tox loads this module in every project, so it imports nothing that varies between releases of
tox, and each hook is optional. The rest is imported only in a project that has a matrix.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from tox.config.sets import ConfigSet
    from tox.session.state import State


_DEFAULT_MATRIX = Path("matrix", "matrix.toml")
_hook = pluggy.HookimplMarker("tox")(optionalhook=True)
#: tox asks for extra names before it has read tox.ini, but looks at them only afterwards.
_extra_names: list[str] = []


@_hook
def tox_extend_envs() -> Iterable[str]:
    return _extra_names


@_hook
def tox_add_core_config(core_conf: "ConfigSet", state: "State") -> None:
    _extra_names.clear()
    root = core_conf["tox_root"]
    core_conf.add_config(
        "crossload_matrix", Path, root / _DEFAULT_MATRIX, "the matrix file of crossload"
    )
    path = root / core_conf["crossload_matrix"]
    if not _is_in_use(path, root, (requirement.name for requirement in core_conf["requires"])):
        return
    from crossload.tox_plugin import old_tox

    if old_tox.is_too_old():
        old_tox.refuse_in_tox_4(path, state)
    else:
        from crossload.tox_plugin.runner import define_environments

        _extra_names.extend(define_environments(path, state))


@_hook
def tox_configure(config: Any) -> None:
    """Only tox 3 calls this."""
    root, settings = Path(config.toxinidir), config._cfg.sections.get("tox", {})
    path = root / settings.get("crossload_matrix", _DEFAULT_MATRIX)
    if _is_in_use(path, root, settings.get("requires", "").split()):
        from crossload.tox_plugin import old_tox

        old_tox.refuse_in_tox_3(path, config)


def _is_in_use(path: Path, root: Path, required: Iterable[str]) -> bool:
    """A project may have a matrix/matrix.toml that has nothing to do with crossload."""
    if path != root / _DEFAULT_MATRIX:
        return True
    return path.exists() and (path.with_name("cases").is_dir() or "crossload" in required)
