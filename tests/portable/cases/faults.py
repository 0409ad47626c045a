"""One sound model, and a load for each way in which it can come back otherwise."""

import logging
import os
import pickle
import signal
import sys
import time
import warnings

import numpy as np

from crossload import Case, SkipCase


class Rate:
    def __init__(self, start):
        self.start = start

    def __call__(self, remaining):
        return self.start * remaining + 1e-5


class Model:
    def __init__(self, clip_range=0.2, gamma=0.99):
        values = np.random.RandomState(1).randn(3, 2, 3).astype(np.float32)
        self.tensors = {"first": values[0].copy(), "second": values[1].copy()}
        self.tensors["edges"] = np.array([0.0, np.nan])
        self.clip_range, self.gamma, self.schedule = clip_range, gamma, Rate(1e-3)
        self.hidden = {"shift": 0.0, "frozen": None, "step": 0.1, "choice": 0}


class Sound(Case):
    name = "sound"
    requires = ["numpy"]

    def build(self):
        return Model(clip_range=0.13, gamma=0.93)

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model, 2))

    def load(self, path):
        model = pickle.loads(path.read_bytes())
        self.spoil(model)
        return model

    def spoil(self, model):
        pass

    def parameters(self, model):
        return model.tensors

    def fields(self, model):
        return {n: v for n, v in vars(model).items() if n not in ("tensors", "hidden")}

    def inputs(self, model):
        return {"batch": np.random.rand(4), "scale": (385.0, 2)}

    def outputs(self, model, inputs):
        values = inputs["batch"] * inputs["scale"][0] * (1 + model.hidden["shift"])
        return {"values": values, "actions": [10**9 + model.hidden["choice"]]}

    def resume(self, model):
        for name in ("first", "second"):
            if name in model.tensors and name != model.hidden["frozen"]:
                model.tensors[name] = model.tensors[name] + np.float32(model.hidden["step"])


class FlippedBit(Sound):
    name = "flipped_bit"

    def spoil(self, model):
        model.tensors["second"].view(np.uint32)[1, 2] ^= 1


class ChangedDtype(Sound):
    name = "changed_dtype"

    def spoil(self, model):
        model.tensors["first"] = model.tensors["first"].view(np.int32)


class ChangedShape(Sound):
    name = "changed_shape"

    def spoil(self, model):
        model.tensors["first"] = model.tensors["first"].reshape(3, 2)


class Swapped(Sound):
    name = "swapped"

    def spoil(self, model):
        tensors = model.tensors
        tensors["first"], tensors["second"] = tensors["second"], tensors["first"]


class Reordered(Sound):
    name = "reordered"

    def spoil(self, model):
        model.tensors["first"] = model.tensors.pop("first")


class Dropped(Sound):
    name = "dropped"

    def spoil(self, model):
        del model.tensors["edges"]


class Added(Sound):
    name = "added"

    def spoil(self, model):
        model.tensors["third"] = model.tensors["first"].copy()


class AddedAlias(Sound):
    name = "added_alias"

    def spoil(self, model):
        model.tensors["third"] = model.tensors["first"]


class NegativeZero(Sound):
    name = "negative_zero"

    def spoil(self, model):
        model.tensors["edges"][0] = -0.0


class OtherNan(Sound):
    name = "other_nan"

    def spoil(self, model):
        model.tensors["edges"].view(np.uint64)[1] ^= np.uint64(1)


class OtherStrides(Sound):
    name = "other_strides"

    def spoil(self, model):
        model.tensors["first"] = np.asfortranarray(model.tensors["first"])


class ChangedField(Sound):
    name = "changed_field"

    def spoil(self, model):
        model.gamma = 0.9300000000000002


class AddedField(Sound):
    name = "added_field"

    def spoil(self, model):
        model.newer_setting = 4


class ChangedSchedule(Sound):
    name = "changed_schedule"

    def spoil(self, model):
        model.schedule = lambda p: 1e-3 * p + (1e-5 if p else 0)


class SameSchedule(Sound):
    name = "same_schedule"

    def spoil(self, model):
        model.schedule = lambda p: 1e-3 * p + 1e-5


class ChangedOutput(Sound):
    name = "changed_output"

    def spoil(self, model):
        model.hidden["shift"] = 1e-4


class RoundedOutput(Sound):
    name = "rounded_output"

    def spoil(self, model):
        model.hidden["shift"] = 2e-7


class ChangedAction(Sound):
    name = "changed_action"

    def spoil(self, model):
        model.hidden["choice"] = 1


class Frozen(Sound):
    name = "frozen"

    def spoil(self, model):
        model.hidden["frozen"] = "second"


class Diverges(Sound):
    name = "diverges"

    def spoil(self, model):
        model.hidden["step"] = np.inf


class BrokenAfterLoad(Sound):
    name = "broken_after_load"

    def spoil(self, model):
        del model.hidden["shift"]


class SilentDefault(Sound):
    name = "silent_default"

    def spoil(self, model):
        model.clip_range = 0.2


class WarnedDefault(Sound):
    name = "warned_default"

    def spoil(self, model):
        warnings.warn("could not restore clip_range", stacklevel=1)
        model.clip_range = 0.2


class WarnedNone(Sound):
    name = "warned_none"

    def spoil(self, model):
        warnings.warn("lost clip_range", DeprecationWarning, stacklevel=1)
        model.clip_range = None


class LoggedAbsent(Sound):
    name = "logged_absent"

    def spoil(self, model):
        logging.getLogger("library").warning("dropped %s", "gamma")
        del model.gamma


class WarnedOtherValue(Sound):
    name = "warned_other_value"

    def spoil(self, model):
        warnings.warn("could not restore clip_range", stacklevel=1)
        model.clip_range = model.gamma


class WarnedOtherField(Sound):
    name = "warned_other_field"

    def spoil(self, model):
        warnings.warn("could not restore clip_range_vf", stacklevel=1)
        model.clip_range = None


class WarnedOfParameter(Sound):
    name = "warned_of_parameter"

    def spoil(self, model):
        warnings.warn("could not restore edges", stacklevel=1)
        del model.tensors["edges"]


class NamesField(Sound):
    name = "names_field"

    def spoil(self, model):
        raise ValueError("cannot read clip_range")


class NamesVersion(Sound):
    name = "names_version"

    def spoil(self, model):
        raise ValueError("this file was saved with an older version")


class NamesNothing(Sound):
    name = "names_nothing"

    def spoil(self, model):
        raise AssertionError


class SkipsInLoad(Sound):
    name = "skips_in_load"

    def spoil(self, model):
        raise SkipCase("only a writer may skip")


class Hangs(Sound):
    name = "hangs"

    def spoil(self, model):
        time.sleep(600)


class Aborts(Sound):
    name = "aborts"

    def spoil(self, model):
        warnings.warn("last words", stacklevel=1)
        os.abort()


class SegfaultsInSchedule(Sound):
    name = "segfaults_in_schedule"

    def spoil(self, model):
        model.schedule = lambda p: os.kill(os.getpid(), signal.SIGSEGV)


class Exits(Sound):
    name = "exits"

    def spoil(self, model):
        sys.exit(0)


class ExitsAtOnce(Sound):
    name = "exits_at_once"

    def spoil(self, model):
        os._exit(0)


class EatsMemory(Sound):
    name = "eats_memory"

    def spoil(self, model):
        self.hoard = []
        for _ in range(100):
            self.hoard.append(b"x" * 20_000_000)
            time.sleep(0.01)


class Noisy(Sound):
    name = "noisy"

    def spoil(self, model):
        print('{"event": "done", "status": 0}')
        os.write(1, b"\xff\x00" * 3_000_000)
        print("and more", file=sys.stderr)


class Duplicated(Sound):
    name = "duplicated"

    def parameters(self, model):
        return [*model.tensors.items(), ("first", model.tensors["first"].copy())]


class SpoiltBySaving(Sound):
    name = "spoilt_by_saving"

    def save(self, model, path):
        model.tensors["first"] *= 2
        super().save(model, path)


class Renamed(Sound):
    name = "renamed"
    renames = {"edges": "limits", "gamma": "discount"}

    def spoil(self, model):
        model.tensors["limits"] = model.tensors.pop("edges")
        model.discount = vars(model).pop("gamma")


class ResetByDesign(ChangedField):
    name = "reset_by_design"
    reset_fields = ["gam*"]


class LooseTolerance(ChangedOutput):
    name = "loose_tolerance"
    rtol = 1e-3


class ReadWrongly(Sound):
    name = "read_wrongly"

    def stored_fields(self, model):
        return {"gamma": model.gamma}

    def read_fields(self, path):
        return {"gamma": 0.13}


class WrecksItsFile(Sound):
    name = "wrecks_its_file"

    def load(self, path):
        model = super().load(path)
        path.write_bytes(b"")
        return model
