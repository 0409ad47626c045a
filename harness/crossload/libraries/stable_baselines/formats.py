"""Read the files of stable-baselines: a pickled pair up to 2.7, and a zip since."""

from __future__ import annotations

import contextlib
from typing import Any

from crossload.libraries.sb3.formats import FieldsAndWeights
from crossload.libraries.stable_baselines import variables
from crossload.plugin import SavedFile
from crossload.portable.formats.zips import Members

KIND = "stable-baselines"
#: The first row whose field is present names the algorithm.
_ALGORITHMS = (
    ("n_sampled_goal", "HER"),
    ("critic_l2_reg", "DDPG"),
    ("policy_delay", "TD3"),
    ("target_entropy", "SAC"),
    ("prioritized_replay", "DQN"),
    ("nminibatches", "PPO2"),
    ("optim_epochs", "PPO1"),
    ("cg_iters", "TRPO"),
    ("kfac_clip", "ACKTR"),
    ("q_coef", "ACER"),
    ("vf_coef", "A2C"),
)


class StableBaselinesFile(FieldsAndWeights):
    def build_model(self, reader: Any, model_class: Any, env: Any) -> Any:
        """For `crossload.load`."""
        from crossload.libraries.stable_baselines.loading import load_algorithm

        return load_algorithm(reader, model_class, env)

    def class_name(self) -> str:
        return next(
            (f"stable_baselines:{n}" for field, n in _ALGORITHMS if field in self.fields), ""
        )


def from_archive(name: str, members: Members, resources: contextlib.ExitStack) -> SavedFile:
    file = StableBaselinesFile(name, KIND)
    file.read_data(members)
    file.variables = variables.variables_in_zip(members, resources)
    return file


def from_pickle(pickled: SavedFile) -> SavedFile | None:
    pair = pickled.graphs[""]()
    if not variables.is_legacy(pair):
        return None
    file = StableBaselinesFile(pickled.name, KIND)
    vars(file).update(vars(pickled), kind=KIND, graphs={})
    file.set_fields(pair[0])
    file.variables, file.repeated = variables.variables_in(*pair)
    return file
