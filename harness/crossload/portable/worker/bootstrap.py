"""Start a worker by path, so that it cannot import the packages installed beside crossload."""

import importlib
import importlib.util
import os
import sys
import types
from importlib.machinery import FileFinder, SourceFileLoader


class _CachingLoader(SourceFileLoader):
    """Keeps crossload's own bytecode, even where the user's environment must gain none."""

    def get_code(self, fullname: str) -> "types.CodeType | None":
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, False
        try:
            return super().get_code(fullname)
        finally:
            sys.dont_write_bytecode = before


def _own_finder(folder: str) -> FileFinder:
    if not f"{folder}{os.sep}".startswith(package + os.sep):
        raise ImportError
    return FileFinder(folder, (_CachingLoader, [".py"]))


if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    package = os.path.dirname(os.path.dirname(here))
    sys.path_hooks.insert(0, _own_finder)
    spec = importlib.util.spec_from_file_location("crossload", os.path.join(package, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules["crossload"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["crossload"])
    importlib.import_module("crossload.portable.worker.main").main(sys.argv[1:])
