"""Start a worker by path, so that it cannot import the packages installed beside crossload."""

import importlib
import importlib.util
import os
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    spec = importlib.util.spec_from_file_location(
        "crossload", os.path.join(os.path.dirname(os.path.dirname(here)), "__init__.py")
    )
    assert spec is not None
    assert spec.loader is not None
    sys.modules["crossload"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["crossload"])
    importlib.import_module("crossload.portable.worker.main").main(sys.argv[1:])
