"""What each release changed, in one module for each of scikit-learn's subpackages."""

import importlib
import pkgutil


def declare() -> None:
    """Add every module's steps to the chain. `base` comes first: other steps rely on it."""
    for name in ["base", *(module.name for module in pkgutil.iter_modules(__path__))]:
        importlib.import_module(f"{__name__}.{name}")
