"""Runs inside an environment: all its jobs one after the other, with no fork and no controller."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from crossload.portable.jobs import Job
from crossload.portable.journal import MODEL_FOLDER, Journal

requests, scratch = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2]
finders, imported = list(sys.meta_path), set(sys.modules)
for request in requests:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if "saved" in request:
        shutil.copytree(Path(request["saved"], MODEL_FOLDER), folder / MODEL_FOLDER)
    with contextlib.closing(Journal(folder, imported)) as journal:
        Job(folder, request, journal).run()
    sys.meta_path[:] = finders
    shutil.rmtree(folder)
os._exit(0)  # as a cell does: torch takes a second to shut down
