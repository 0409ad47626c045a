"""HER's replay buffer from before 2.0, which had a row for each episode."""

from __future__ import annotations

from typing import Any, Mapping

from crossload.libraries.sb3.loading.conversions import Incompatible
from crossload.plugin import Change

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
    return buffer, [Change(text, restated=_LAYOUT)]
