"""The pytest plugin's options. Without one of them, nothing more is imported or changed."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("crossload", "loading saved models across versions")
    group.addoption(
        "--crossload",
        action="store_true",
        help="collect each cell, and each model of crossload.toml, as a test",
    )
    group.addoption(
        "--crossload-check",
        action="append",
        default=[],
        metavar="PATH",
        help="collect each model there as a test",
    )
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
    if not any(map(config.getoption, ("crossload", "crossload_golden", "crossload_check"))):
        return
    if not hasattr(pytest, "version_tuple"):  # which came with 7.0
        raise pytest.UsageError(
            f"crossload needs pytest 7 or later, but this is pytest {pytest.__version__}. "
            "Upgrade pytest, or use `crossload run`."
        )
    from crossload.pytest_plugin import cells, models

    config.addinivalue_line("markers", "crossload: a cell of crossload's matrix, or a saved model")
    has_models = models.are_asked_for(config)
    if has_models:
        config.pluginmanager.register(models.ModelsPlugin(config), "crossload-models")
    if cells.are_asked_for(config, is_optional=has_models):
        config.pluginmanager.register(cells.CellsPlugin(config), "crossload-cells")
