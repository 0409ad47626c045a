"""Runs inside an environment: all its jobs one after the other, with no fork and no controller."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from crossload.portable import protocol, registry
from crossload.portable.protocol import MODEL_FOLDER
from crossload.portable.worker.jobs import JobRunner
from crossload.portable.worker.journal import Journal

(plugins, jobs), scratch = protocol.decode(Path(sys.argv[1]).read_bytes()), sys.argv[2]
registry.mount(plugins)
finders, imported = list(sys.meta_path), set(sys.modules)
for job in jobs:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    os.chdir(folder)  # a fallback writes its copy there
    if isinstance(job, protocol.LoadJob):
        shutil.copytree(Path(job.saved, MODEL_FOLDER), folder / MODEL_FOLDER)
    with contextlib.closing(Journal(folder, imported)) as journal:
        JobRunner(folder, job, journal).run()
    sys.meta_path[:] = finders
    os.chdir(scratch)
    shutil.rmtree(folder)
os._exit(0)  # as a cell does: torch takes a second to shut down
