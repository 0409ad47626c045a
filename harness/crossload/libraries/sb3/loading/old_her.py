"""HER from before 1.1, when it was an algorithm around another one and a flat observation.

Its networks took `observation` and `desired_goal` side by side. Today's take `achieved_goal` too,
in the order of the space, so each first layer's columns move and the new ones are zero.
"""

from __future__ import annotations

import functools
import importlib
import re
import sys
from typing import Any, Collection, Mapping

from crossload.libraries.sb3.loading.conversions import Incompatible
from crossload.libraries.sb3.loading.moved_names import spaces_package, version_of
from crossload.plugin import Change

OLD_HER = "stable_baselines3:HER"
OLD_ORDER = ("observation", "desired_goal")
KEYS = ("achieved_goal", "desired_goal", "observation")
#: The fields that the observation's parts can be told from.
SPACE_FIELDS = ("observation_space", "_last_original_obs", "_last_obs")
_BUFFER_SETTINGS = (
    "n_sampled_goal",
    "goal_selection_strategy",
    "online_sampling",
    "max_episode_length",
)


def goal_space(fields: Mapping[str, Any]) -> Any:
    """The file has only the flat space. Its last observation shows where that divides."""
    spaces, flat = importlib.import_module(spaces_package()).spaces, fields["observation_space"]
    if isinstance(flat, spaces.Dict):  # the user gave it
        return flat
    last = next((fields[n] for n in SPACE_FIELDS if isinstance(fields.get(n), Mapping)), None)
    if last is None:
        raise Incompatible(
            "observation_space",
            "this HER agent never took a step, so the file does not show the size of its goal",
        )
    if not isinstance(flat, (spaces.Box, spaces.MultiBinary)) or set(last) != set(KEYS):
        raise Incompatible(
            "observation_space",
            f"HER from before 1.1 converts only with a Box or MultiBinary for each of {KEYS}",
        )
    split, parts = last["observation"].shape[-1], {}
    for key in KEYS:
        where = slice(split) if key == "observation" else slice(split, None)
        if isinstance(flat, spaces.Box):
            low, high = (side[where].astype(last[key].dtype) for side in (flat.low, flat.high))
            parts[key] = spaces.Box(low, high, dtype=last[key].dtype)
        else:
            parts[key] = spaces.MultiBinary(last[key].shape[-1])
    return spaces.Dict(parts)


def convert_fields(fields: dict[str, Any], env: Any) -> None:
    """Make them those of the inner algorithm with a `HerReplayBuffer`, in place."""
    if version_of("stable_baselines3") < (1, 1):
        raise Incompatible("HER", "this release has HER as an algorithm; use its own `HER.load`")
    home = fields["policy_class"].__module__
    is_stock = re.match(r"(stable_baselines3|sb3_contrib)\.", home)
    if not is_stock or "features_extractor_class" in (fields.get("policy_kwargs") or ()):
        raise Incompatible(
            "policy_class", "HER from before 1.1 converts only with the library's own networks"
        )
    given = getattr(env, "observation_space", None)
    is_given = set(getattr(given, "spaces", ())) == set(KEYS)
    fields["observation_space"] = given if is_given else goal_space(fields)
    fields["policy_class"] = sys.modules[home].MultiInputPolicy
    fields["replay_buffer_class"] = sys.modules["stable_baselines3"].HerReplayBuffer
    fields["replay_buffer_kwargs"] = {name: fields.pop(name) for name in _BUFFER_SETTINGS}
    del fields["model_class"]


def first_layers(keys: Collection[str]) -> list[str]:
    """Of a policy's state dict, the weights that the observation goes into."""
    actor = "latent_pi" if "actor.latent_pi.0.weight" in keys else "mu"
    return [k for k in keys if re.search(rf"\.({actor}|qf\d+|q_net|quantile_net)\.0\.weight$", k)]


def columns(weight: Any, space: Any, order: Collection[str]) -> dict[str, Any]:
    """Divide a first layer's weight by its inputs. A critic's last ones are the action."""
    widths = [space.spaces[key].shape[0] for key in order]
    parts = dict(zip((*order, "action"), weight.split([*widths, weight.shape[1] - sum(widths)], 1)))
    parts.setdefault("achieved_goal", parts["desired_goal"].new_zeros(parts["desired_goal"].shape))
    return parts


def convert_weights(model: Any, states: dict[str, Any]) -> Change:
    """Fit the saved weights and their optimizers' moments to `model`, in place."""
    import torch

    space, policy = model.observation_space, states["policy"]

    def moved(weight: Any) -> Any:
        parts = columns(weight, space, OLD_ORDER)
        return torch.cat([parts[key] for key in (*space.spaces, "action")], 1)

    layers = first_layers(policy)
    for key in layers:
        policy[key] = moved(policy[key])
    first = {id(weight) for key, weight in model.policy.named_parameters() if key in layers}
    for name, saved in states.items():
        groups = getattr(functools.reduce(getattr, name.split("."), model), "param_groups", ())
        for group, saved_group in zip(groups, saved.get("param_groups", ())):
            for weight, key in zip(group["params"], saved_group["params"]):
                slots = saved["state"].get(key, {}) if id(weight) in first else {}
                slots.update({n: moved(v) for n, v in slots.items() if getattr(v, "ndim", 0) == 2})
    networks = [f"policy.{name}" for name, _ in model.policy.named_children()]
    return Change(
        f"HER became {type(model).__name__} with a HerReplayBuffer and a MultiInputPolicy, which "
        "also sees achieved_goal; the weights for that start at zero",
        alters_training=True,
        fields=("observation_space", "policy_class"),
        renames={name: f"replay_buffer_kwargs.{name}" for name in _BUFFER_SETTINGS},
        converted=(
            "model_class",
            "replay_buffer",
            "policy.(class)",
            *(f"{net}.features_{end}" for net in networks for end in ("extractor", "dim")),
            *(f"policy.{key[: -len('weight')]}in_features" for key in layers),
        ),
    )


#: Only the old layout has this attribute.
MARKER = "max_episode_stored"
#: The old name of each of today's arrays.
_ARRAYS = {
    "observations.observation": "observation",
    "observations.achieved_goal": "achieved_goal",
    "observations.desired_goal": "desired_goal",
    "next_observations.observation": "next_obs",
    "next_observations.achieved_goal": "next_achieved_goal",
    "next_observations.desired_goal": "next_desired_goal",
    "actions": "action",
    "rewards": "reward",
    "dones": "done",
}
#: What says where the steps are, in the old layout.
_LAYOUT = (
    MARKER,
    "max_episode_length",
    "online_sampling",
    "replay_buffer",
    "current_idx",
    "episode_steps",
    "goal_shape",
    "obs_shape",
    "_observation_keys",
    "pos",
    "full",
)


def stored_steps(attributes: Mapping[str, Any]) -> tuple[dict[str, Any], list[int], list[Any]]:
    """Of the old layout, oldest first: arrays of steps, finished episodes' lengths, and infos.

    The steps of an unfinished episode come last.
    """
    import numpy

    pos, unfinished = attributes["pos"], attributes["current_idx"]
    older = range(pos + 1 if unfinished else pos, attributes[MARKER]) if attributes["full"] else ()
    lengths = [(row, int(attributes["episode_lengths"][row])) for row in (*older, *range(pos))]
    places = [(row, step) for row, count in (*lengths, (pos, unfinished)) for step in range(count)]
    index = tuple(numpy.array(places, int).reshape(-1, 2).T)
    arrays = {name: attributes["_buffer"][old][index] for name, old in _ARRAYS.items()}
    infos = [attributes["info_buffer"][row][step][0] for row, step in places]
    return arrays, [length for _, length in lengths], infos


def todays_arrays(buffer: Any) -> dict[str, Any]:
    paths = {name: name.partition(".") for name in _ARRAYS}
    return {
        name: getattr(buffer, part)[key] if key else getattr(buffer, part)
        for name, (part, _, key) in paths.items()
    }


def convert(attributes: Mapping[str, Any], buffer_class: Any) -> tuple[Any, list[Change]]:
    import numpy

    if "_buffer" not in attributes:
        raise Incompatible("buffer", "HER's replay buffer from before 1.1 cannot be converted")
    settings = ("device", "n_sampled_goal", "goal_selection_strategy", "handle_timeout_termination")
    buffer = buffer_class(
        attributes["buffer_size"],
        attributes["observation_space"],
        attributes["action_space"],
        env=None,
        copy_info_dict=True,  # as it always did, for `compute_reward`
        **{name: attributes[name] for name in settings},
    )
    arrays, lengths, infos = stored_steps(attributes)
    count, finished = len(infos), sum(lengths)
    for name, array in todays_arrays(buffer).items():
        array[:count] = arrays[name].reshape(array[:count].shape)
    buffer.infos[:count, 0] = infos
    buffer.ep_length[:finished, 0] = numpy.repeat(lengths, lengths)
    buffer.ep_start[:count, 0] = numpy.repeat(
        numpy.cumsum([0, *lengths]), [*lengths, count - finished]
    )
    buffer._current_ep_start[0] = finished % buffer.buffer_size
    buffer.full, buffer.pos = count == buffer.buffer_size, count % buffer.buffer_size
    text = f"HER's {count} steps are laid out as this release keeps them"
    return buffer, [Change(text, converted=_LAYOUT)]
