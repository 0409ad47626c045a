"""Detect which algorithm wrote a file, from the fields that only it has."""

from __future__ import annotations

import contextlib

from crossload.libraries.sb3.loading.compiled import plain_name
from crossload.plugin import SavedFile, Unreadable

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


def algorithm_class(file: SavedFile) -> str | None:
    fields = file.fields
    found = next((name for field, name in _SB3 if field in fields), None)
    is_shared_name = found in ("stable_baselines3:DQN", "stable_baselines3:PPO")
    networks = _networks(file) if is_shared_name else set()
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


def policy_class(file: SavedFile) -> str | None:
    parts = _networks(file, "state_dict.")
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


def _networks(file: SavedFile, prefix: str = "policy.") -> set[str]:
    return {plain_name(name).split(".")[1] for name, _ in file.tensors() if name.startswith(prefix)}
