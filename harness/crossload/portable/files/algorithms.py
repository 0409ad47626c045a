"""Which algorithm wrote a file. No format says so, but each algorithm has fields of its own."""

from __future__ import annotations

import contextlib

from crossload.portable.errors import Unreadable
from crossload.portable.files import inert, saved
from crossload.portable.files.saved import SavedFile

#: The first row whose field is present decides. Then come the package and the class.
_SB3 = (
    ("n_sampled_goal", "stable_baselines3:HER"),
    ("n_delta", "sb3_contrib:ARS"),
    ("cg_max_steps", "sb3_contrib:TRPO"),
    ("top_quantiles_to_drop_per_net", "sb3_contrib:TQC"),
    ("clip_range", "stable_baselines3:PPO"),
    ("exploration_fraction", "stable_baselines3:DQN"),
    ("target_entropy", "stable_baselines3:SAC"),
    ("policy_delay", "stable_baselines3:TD3"),
    ("vf_coef", "stable_baselines3:A2C"),
)
_LEGACY = (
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


def class_of(file: SavedFile) -> str | None:
    """As `module:Class`; for a pickled object or a policy saved alone, its class."""
    if file.kind == saved.LEGACY:
        return next((f"stable_baselines:{n}" for field, n in _LEGACY if field in file.fields), None)
    if file.kind == saved.SB3:
        return _sb3_algorithm(file)
    graph = file.graphs[""]()
    if is_policy(file):
        return _policy_class(file)
    if isinstance(graph, inert.Call) and inert.attributes_of(graph) and not inert.as_dict(graph):
        return ":".join(graph.name.rsplit(".", 1))
    return None


def is_policy(file: SavedFile) -> bool:
    parts = inert.as_dict(file.graphs[""]()) if file.kind == saved.TORCH else None
    return set(parts or ()) == {"state_dict", "data"} and "observation_space" in file.fields


def _sb3_algorithm(file: SavedFile) -> str | None:
    fields = file.fields
    found = next((name for field, name in _SB3 if field in fields), None)
    is_shared_name = found in ("stable_baselines3:DQN", "stable_baselines3:PPO")
    networks = (
        {name.split(".")[1] for name, _ in file.tensors() if "." in name} if is_shared_name else ()
    )
    if "quantile_net" in networks:
        return "sb3_contrib:QRDQN"
    if "lstm_actor" in networks:
        return "sb3_contrib:RecurrentPPO"
    if found == "stable_baselines3:SAC" and "policy_delay" in fields:
        return "sb3_contrib:CrossQ"
    if found == "stable_baselines3:TD3":
        # DDPG is TD3 with its three tricks switched off.
        settings = [fields[n].graph() for n in ("policy_delay", "target_noise_clip") if n in fields]
        return "stable_baselines3:DDPG" if settings == [1, 0] else found
    if found == "stable_baselines3:PPO":
        for name in fields.keys() & {"policy_class", "rollout_buffer_class"}:
            with contextlib.suppress(Unreadable, ValueError):
                if "maskable" in str(fields[name].graph()).lower():
                    return "sb3_contrib:MaskablePPO"
    return found


def _policy_class(file: SavedFile) -> str | None:
    parts = {name.split(".")[1] for name, _ in file.tensors() if name.startswith("state_dict.")}
    for part, name in (
        ("quantile_net_target", "sb3_contrib.qrdqn.policies:QRDQNPolicy"),
        ("q_net_target", "stable_baselines3.dqn.policies:DQNPolicy"),
        ("actor_target", "stable_baselines3.td3.policies:TD3Policy"),
        ("critic_target", "stable_baselines3.sac.policies:SACPolicy"),
        ("value_net", "stable_baselines3.common.policies:ActorCriticPolicy"),
    ):
        if part in parts:
            return (
                "sb3_contrib.tqc.policies:TQCPolicy"
                if "n_quantiles" in file.fields and part == "critic_target"
                else name
            )
    return None
