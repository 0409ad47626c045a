"""Run the migration's steps on each pickle of a folder, in one process and with no verification.

python sklearn_migrate.py FOLDER COPIES     prints {name: {"changes" or "refused": ...}}
"""

import functools
import gc
import json
import sys
import warnings
from pathlib import Path

from crossload.plugin import NotMigratable
from crossload.portable.pickled.migration import Migration
from crossload.portable.pickled.storage import PickleFormat
from crossload.portable.protocol import PYTHON

sys.path.insert(0, str(Path(__file__).parents[2] / "matrix/cases"))  # for the users' classes
folder, copies = map(Path, sys.argv[1:3])
copies.mkdir(parents=True, exist_ok=True)
warnings.simplefilter("ignore", DeprecationWarning)
outcomes = {}
for source in sorted(folder.glob("*.pkl")):
    gc.freeze()  # each migration collects garbage, which would visit all that was imported
    try:
        dump = functools.partial(PickleFormat.at(source).dump, path=copies / source.name)
        changes = Migration(source, folder, PYTHON).write(dump, None).changes
        outcomes[source.stem] = {"changes": [change.text for change in changes]}
    except Exception as error:
        kind = "refused" if isinstance(error, NotMigratable) else "crashed"
        outcomes[source.stem] = {kind: f"{type(error).__name__}: {error}"}
        if (copies / source.name).exists():
            (copies / source.name).unlink()
print(json.dumps(outcomes))
