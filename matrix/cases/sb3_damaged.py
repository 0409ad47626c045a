"""A real PPO file with one pickled field broken, as a version change would break it.

The reader must raise a clear error, or give None or nothing, and leave every other field alone.
"""

import base64
import json
import zipfile

from . import _agents
from ._agents import DriftCase

FIRST, LATER = "policy_class", "clip_range"
PICKLES = {
    "raises TypeError": b"cbuiltins\nint\n(]tR.",  # int([])
    "missing attribute": b"cbuiltins\nno_such_attribute\n.",
    "missing module": b"cno_such_module\nanything\n.",
}


class Damaged(DriftCase):
    suite = "damaged"
    load_with_parameters = load_with_migrated = None  # these cases are about fields

    def build(self):
        return _agents.ppo(self.make_env())

    def save(self, model, path):
        super().save(model, path)
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        data = json.loads(members["data"])
        pickled = [name for name, v in data.items() if isinstance(v, dict) and ":serialized:" in v]
        assert (pickled.index(self.field) == 0) == (self.field == FIRST), pickled
        whole = base64.b64decode(data[self.field][":serialized:"])
        broken = whole[: len(whole) // 2] if self.damage == "truncated" else PICKLES[self.damage]
        data[self.field][":serialized:"] = base64.b64encode(broken).decode()
        members["data"] = json.dumps(data, indent=4)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)


class FirstTypeError(Damaged):
    name = "damaged_first_type_error"
    field, damage = FIRST, "raises TypeError"


class FirstMissingAttribute(Damaged):
    name = "damaged_first_missing_attribute"
    field, damage = FIRST, "missing attribute"


class FirstMissingModule(Damaged):
    name = "damaged_first_missing_module"
    field, damage = FIRST, "missing module"


class FirstTruncated(Damaged):
    name = "damaged_first_truncated"
    field, damage = FIRST, "truncated"


class LaterTypeError(Damaged):
    name = "damaged_later_type_error"
    field, damage = LATER, "raises TypeError"


class LaterMissingAttribute(Damaged):
    name = "damaged_later_missing_attribute"
    field, damage = LATER, "missing attribute"


class LaterMissingModule(Damaged):
    name = "damaged_later_missing_module"
    field, damage = LATER, "missing module"


class LaterTruncated(Damaged):
    name = "damaged_later_truncated"
    field, damage = LATER, "truncated"
