"""Convert a file's fields to the form that the installed release expects."""

from __future__ import annotations

import inspect
import re
from typing import Any

from crossload.libraries.sb3.loading.moved_names import version_of
from crossload.plugin import Change

_SHARED = "mlp_extractor.shared_net."
_HEADS = {"pi": "mlp_extractor.policy_net.", "vf": "mlp_extractor.value_net."}
#: What precedes a layer's name: in a policy, in an algorithm, and in its optimizer's state.
_POLICY_PATHS = ("", "policy.", "policy.optimizer.state.")
_EXTRACTOR_ALIAS = re.compile(r"^(pi|vf)_(?=features_extractor\.)")


class Incompatible(Exception):
    """The installed release cannot represent this part of the file."""

    def __init__(self, part: str, why: str) -> None:
        super().__init__(why)
        self.part = part


def convert_fields(
    fields: dict[str, Any], states: dict[str, Any], model_class: Any
) -> list[Change]:
    """Change the algorithm's fields in place, and return the changes."""
    changes = []
    kwargs = fields["policy_kwargs"] = dict(fields.get("policy_kwargs") or {})
    changes += convert_policy_arguments(kwargs, states["policy"], fields["policy_class"])
    if "critic.optimizer" in states and "share_features_extractor" not in kwargs:
        changes += _keep_extractor_sharing(kwargs, states, fields["policy_class"])
    accepted = inspect.signature(model_class.__init__).parameters
    if "n_episodes_rollout" in fields and "n_episodes_rollout" not in accepted:
        episodes = fields.pop("n_episodes_rollout")
        if episodes > 0:
            fields["train_freq"] = (episodes, "episode")
        changes.append(
            Change(
                "n_episodes_rollout is now part of train_freq",
                fields=("n_episodes_rollout", "train_freq"),
            )
        )
    if "replay_buffer_kwargs" in accepted:
        changes += _convert_buffer_arguments(fields)
    return changes


def convert_policy_arguments(
    kwargs: dict[str, Any], state: dict[str, Any], policy_class: Any
) -> list[Change]:
    changes: list[Change] = []
    kwargs.pop("device", None)
    is_dropped = _default(policy_class, "sde_net_arch") is inspect.Parameter.empty
    if is_dropped and kwargs.pop("sde_net_arch", None) is not None:
        raise Incompatible(
            "policy_kwargs", "it has an sde_net_arch, which this release has dropped"
        )
    if "value_net.weight" not in state or not isinstance(kwargs.get("net_arch"), (list, dict)):
        return changes
    saved = kwargs["net_arch"]
    if isinstance(saved, dict):
        shared, heads = [], saved
    elif any(key.startswith(_SHARED) for key in state) or any(isinstance(n, dict) for n in saved):
        shared = [size for size in saved if not isinstance(size, dict)]
        heads = next((item for item in saved if isinstance(item, dict)), {})
    else:  # since 1.8, a plain list gives each head layers of its own
        shared, heads = [], {"pi": saved, "vf": saved}
    if version_of("stable_baselines3") < (1, 8):
        kwargs["net_arch"] = [*shared, heads] if heads else shared
    elif shared:
        kwargs["net_arch"] = {head: [*shared, *heads.get(head, [])] for head in _HEADS}
        changes.append(_split_layers(len(shared), heads))
    elif saved and isinstance(saved, list) and isinstance(saved[0], dict):
        kwargs["net_arch"] = heads
    return changes


def _split_layers(shared: int, heads: dict[str, Any]) -> Change:
    """Each layer is two modules, as its activation follows it."""
    copies, renames = {}, {}
    for path in _POLICY_PATHS:
        copies[path + _SHARED[:-1]] = [path + head[:-1] for head in _HEADS.values()]
        for name, head in _HEADS.items():
            for index in range(2 * len(heads.get(name, ()))):
                renames[f"{path}{head}{index}"] = f"{path}{head}{index + 2 * shared}"
    return Change(
        "net_arch's shared layers are copied into both heads, and now train separately",
        alters_training=True,
        fields=("net_arch", "policy_kwargs.net_arch"),
        renames=renames,
        copies=copies,
    )


def source_of(key: str, state: dict[str, Any]) -> str:
    """The saved key that fills `key` of the installed release's policy."""
    shared = [int(name[len(_SHARED) :].split(".")[0]) for name in state if name.startswith(_SHARED)]
    if shared and version_of("stable_baselines3") >= (1, 8):
        modules = max(shared) + 2  # each layer is followed by its activation
        for head in _HEADS.values():
            if key.startswith(head):
                index, rest = key[len(head) :].split(".", 1)
                moved = int(index) - modules
                return f"{_SHARED}{index}.{rest}" if moved < 0 else f"{head}{moved}.{rest}"
    if key.startswith("action_net.0.") and "action_net.weight" in state:  # ARS, before 1.7
        return key.replace(".0.", ".")
    return key if key in state else _EXTRACTOR_ALIAS.sub("", key)


def is_redundant_alias(key: str, state: dict[str, Any]) -> bool:
    """Since 1.7 a shared features extractor is saved three times."""
    original = _EXTRACTOR_ALIAS.sub("", key)
    return original != key and original in state and bool(state[original].equal(state[key]))


def _default(policy_class: Any, name: str) -> Any:
    for base in inspect.getmro(policy_class):
        parameters = inspect.signature(base.__init__).parameters  # type: ignore[misc]
        if name in parameters:
            return parameters[name].default
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return inspect.Parameter.empty


def _keep_extractor_sharing(
    kwargs: dict[str, Any], states: dict[str, Any], policy_class: Any
) -> list[Change]:
    """Its default changed in 1.6. A critic does not optimize an extractor that it shares."""
    critic = [key for key in states["policy"] if key.startswith("critic.")]
    own = [key for key in critic if not key.startswith("critic.features_extractor.")]
    is_shared = len(states["critic.optimizer"]["param_groups"][0]["params"]) == len(own)
    if own == critic or _default(policy_class, "share_features_extractor") is not (not is_shared):
        return []
    kwargs["share_features_extractor"] = is_shared
    return [Change(f"share_features_extractor={is_shared}, the old default, is set explicitly")]


def _convert_buffer_arguments(fields: dict[str, Any]) -> list[Change]:
    kwargs = dict(fields.get("replay_buffer_kwargs") or {})
    changes = []
    buffer_class = fields.get("replay_buffer_class")
    for name in ("online_sampling", "max_episode_length"):
        if name in kwargs and name not in inspect.signature(buffer_class.__init__).parameters:  # type: ignore[misc]
            text = f"HER's {name}={kwargs[name]!r} is dropped, as this release has no such setting"
            changes.append(
                Change(text, kwargs.pop(name) is False, (f"replay_buffer_kwargs.{name}",))
            )
    is_refused = version_of("stable_baselines3") >= (1, 6) and fields.get("optimize_memory_usage")
    if is_refused and kwargs.get("handle_timeout_termination", True):
        kwargs["handle_timeout_termination"] = False
        changes.append(
            Change(
                "handle_timeout_termination is turned off, as optimize_memory_usage requires",
                alters_training="replay_buffer_kwargs" in fields,  # it was off before 1.1
                fields=[
                    f"replay_buffer{end}.handle_timeout_termination" for end in ("", "_kwargs")
                ],
            )
        )
    if changes:
        fields["replay_buffer_kwargs"] = kwargs
    return changes
