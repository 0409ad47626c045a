"""The pytest plugin's options. Without one of them, nothing more is imported or changed."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("crossload", "loading saved models across versions")
    group.addoption("--crossload", action="store_true", help="collect each cell as a test")
    group.addoption(
        "--crossload-golden",
        action="store_true",
        help="load the golden models into this interpreter, building no environment",
    )
    group.addoption(
        "--crossload-loader",
        action="append",
        default=[],
        metavar="NAME",
        help="use this loader, not native",
    )
    group.addoption(
        "--crossload-all-fallbacks",
        action="store_true",
        help="go on trying fallbacks after one is exact",
    )
    group.addoption("--crossload-config", metavar="FILE", help="the matrix file")
    group.addoption(
        "--crossload-env",
        action="append",
        default=[],
        metavar="ENV",
        help="load into this environment only",
    )
    group.addoption(
        "--crossload-label",
        action="append",
        default=[],
        metavar="LABEL",
        help="use the environments with this label",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("crossload") or config.getoption("crossload_golden"):
        if not hasattr(pytest, "version_tuple"):  # which came with 7.0
            raise pytest.UsageError(
                f"crossload needs pytest 7 or later, but this is pytest {pytest.__version__}. "
                "Upgrade pytest, or use `crossload run`."
            )
        from crossload.pytest_plugin.cells import CellsPlugin

        config.pluginmanager.register(CellsPlugin(config), "crossload-cells")
