"""The objects that stable-baselines3 builds anew when it loads: layers, distributions, buffers."""

from __future__ import annotations

import numbers
import re
from typing import Any

from crossload.libraries.torch.components import components_of
from crossload.portable.snapshot.attributes import Component

#: Constructor arguments that are kept only to build again, in forms that vary by release. The
#: layers that they gave are compared. `predict` and `train` set the mode themselves.
_NOT_COMPARED = re.compile(
    r"\w+_(kwargs|class|args)|net_arch|activation_fn|optimizer|training|lr_schedule|device"
)
#: What a buffer keeps from its last steps.
_TRANSIENT = ("pos", "full", "generator_ready")
_SPACES = ("observation_space", "action_space")
_BUFFERS = ("rollout_buffer", "replay_buffer")
#: Others, such as HER's, may keep their steps elsewhere.
_PLAIN_REPLAY_BUFFERS = ("ReplayBuffer", "DictReplayBuffer", "NStepReplayBuffer")


def algorithm_components(model: Any) -> dict[str, Component]:
    found = policy_components(model.policy, "policy")
    # The policy's spaces are the algorithm's own, which are fields already.
    own = {id(getattr(model, name)): f"(the algorithm's {name})" for name in _SPACES}
    for path, (layer, attributes) in found.items():
        found[path] = Component(layer, {n: own.get(id(v), v) for n, v in attributes.items()})
    for name in _BUFFERS:
        if getattr(model, name, None) is not None:
            found[name] = _settings(getattr(model, name))
    return found


def policy_components(policy: Any, path: str) -> dict[str, Component]:
    found = {}
    for name, (layer, attributes) in components_of({path: policy}).items():
        kept = {n: v for n, v in attributes.items() if not _NOT_COMPARED.fullmatch(n)}
        if kept.get("sde_net_arch") is None:  # unused, and later removed
            kept.pop("sde_net_arch", None)
        # Its default changed for SAC and TD3, which matters only where there are weights to share.
        if not any("features_extractor." in weight for weight, _ in layer.named_parameters()):
            kept.pop("share_features_extractor", None)
        if "_squash_output" in kept:  # a policy's `save` turns False into None
            kept["_squash_output"] = bool(kept["_squash_output"])
        if "action_dist" in kept:
            found[f"{name}.action_dist".lstrip(".")] = _settings(kept.pop("action_dist"))
        found[name] = Component(layer, kept)
    return found


def _settings(owner: Any) -> Component:
    plain = {n: v for n, v in vars(owner).items() if isinstance(v, numbers.Real)}
    kept: dict[str, Any] = {name: value for name, value in plain.items() if name not in _TRANSIENT}
    if type(owner).__name__ in _PLAIN_REPLAY_BUFFERS:
        kept["(counts blank steps)"] = _counts_blank_steps(owner)
    return Component(owner, {"(class)": type(owner).__name__, **kept})


def _counts_blank_steps(buffer: Any) -> bool:
    """A load may leave it empty. But if it only claims to have steps, training samples zeros."""
    count, seen = buffer.size(), buffer.observations
    arrays = [
        buffer.actions,
        buffer.rewards,
        *(seen.values() if isinstance(seen, dict) else [seen]),
    ]
    return bool(count) and not any(array[:count].any() for array in arrays)
