"""Snapshots written in this process, for tests of the code that reads them."""

from crossload.portable.protocol import Gap
from crossload.portable.snapshot.describe import Describer
from crossload.portable.snapshot.writer import SnapshotWriter
from crossload.verdicts.snapshots import read_snapshot


def write(folder, parts):
    writer, describer = SnapshotWriter(folder), Describer({})
    is_called = parts.pop("is_called", True)
    for name, part in parts.items():
        if part is not None and name in ("parameters", "outputs"):
            parts[name] = writer.tensors(list(part.items()))
        elif part is not None and name in ("fields", "stored", "defaults", "attributes"):
            parts[name] = describer.fields(part)
        elif name == "inputs":
            parts[name] = writer.encode_inputs(part)
    if is_called:
        describer.call_functions(lambda field: None)
    gaps = parts.pop("gaps", []) + [Gap(*pair) for pair in parts.pop("unchecked", {}).items()]
    writer.put(**parts)
    snapshot = read_snapshot(folder)
    snapshot.gaps += gaps
    return snapshot
