"""Load each pickle in a folder, which imports just the modules that they name.

python loading_plain.py FOLDER
"""

import contextlib
import pickle
import sys
from pathlib import Path

for path in Path(sys.argv[1]).glob("*.pkl"):
    with contextlib.suppress(Exception):
        pickle.loads(path.read_bytes())
