"""Read stable-baselines3's zip and a policy that was saved alone."""

from __future__ import annotations

import base64
import contextlib
import io
import json
import re
from typing import Any, Callable

from crossload.libraries.sb3.loading.compiled import plain_name
from crossload.plugin import SavedFile, Unreadable, pickle_graph
from crossload.portable.errors import Damaged, describe_error
from crossload.portable.formats import bytecode, checkpoints, containers
from crossload.portable.formats.inventory import Inventory
from crossload.portable.formats.saved import Field
from crossload.portable.formats.zips import Members
from crossload.portable.origin import as_version

KIND = "stable-baselines3"
#: `load` makes these again from other fields, whatever the file holds for them.
REBUILT_FIELDS = ("lr_schedule", "exploration_schedule")
#: Members that no other format has.
MARKERS = ("_stable_baselines3_version", "pytorch_variables.pth")
#: The members in which stable-baselines3 keeps loose tensors: since 0.9, and before.
VARIABLES = ("pytorch_variables", "tensors")

_SERIALIZED = ":serialized:"
#: Fields whose arrays are the state of a training run. So are all private fields.
_TRAINING_STATE = ("action_noise", "param_noise", "ep_info_buffer", "ep_success_buffer")
#: Members that never hold weights.
_NO_WEIGHTS = re.compile(
    r"data|parameters|parameter_list|_stable_baselines3_version|.*\.(txt|md|ya?ml|csv|png|mp4)"
)
_STATED = {
    "Python": "python",
    "Stable-Baselines3": "stable-baselines3",
    "PyTorch": "torch",
    "Numpy": "numpy",
    "Cloudpickle": "cloudpickle",
    "Gymnasium": "gymnasium",
    "Gym": "gym",
    "OpenAI Gym": "gym",
}


class FieldsAndWeights(SavedFile):
    """A format that keeps its fields apart from its weights."""

    def inventory(self) -> Inventory:
        found = super().inventory()
        found.left_out.update(_fields_with_tensors(self))
        return found

    def read_data(self, members: Members) -> None:
        """Take the fields from the member `data`, which stable-baselines writes alike."""
        if "data" not in members:
            raise Damaged("its member `data`, which has the settings, is missing")
        for member in members:
            if not (_NO_WEIGHTS.fullmatch(member) or member.partition("/")[0].endswith(".pth")):
                self.unread[member] = "a member that its library does not write"
        try:
            data = json.loads(
                members["data"]()
            )  # as bytes, so that a byte-order mark is understood
        except (ValueError, RecursionError) as error:
            raise Damaged(
                f"its member `data` is not valid JSON ({describe_error(error)})"
            ) from None
        if not isinstance(data, dict):
            raise Damaged("its member `data` is not a JSON object")
        self.fields = {key: _json_field(value) for key, value in data.items()}
        self.protocol = max((f.protocol or 0 for f in self.fields.values()), default=0) or None


class AlgorithmFile(FieldsAndWeights):
    def __init__(self, name: str, members: Members, resources: contextlib.ExitStack) -> None:
        super().__init__(name, KIND)
        self.read_data(members)

        def reader(member: str) -> Callable[[], Any]:
            return lambda: checkpoints.read_checkpoint(
                containers.open_member(members, member, resources)
            )

        for member in dict.fromkeys(path.partition("/")[0] for path in members):
            if member.endswith(".pth"):
                self.graphs[member[: -len(".pth")]] = reader(member)
        if "policy" not in self.graphs:
            raise Damaged("its member policy.pth, which has the weights, is missing")
        system, own = (
            members[n]().decode("utf-8-sig", "replace") if n in members else ""
            for n in ("system_info.txt", "_stable_baselines3_version")
        )
        for line in (*system.splitlines(), f"Stable-Baselines3: {own}"):
            label, _, text = line.lstrip("- ").partition(":")
            if label in _STATED and as_version(text):
                self.versions[_STATED[label]] = as_version(text)

    def class_name(self) -> str:
        return algorithm_class(self) or ""

    def needs_bytecode(self) -> bool:
        """Whether a field that `load` keeps holds a function as bytecode, or may do so."""
        kept = (field for name, field in self.fields.items() if name not in REBUILT_FIELDS)
        try:
            return any(bytecode.holds_code(field.graph()) for field in kept)
        except (Unreadable, ValueError):
            return True

    def prefix_of(self, member: str) -> str:
        return "" if member in VARIABLES else member

    def is_optimizer_state(self, name: str) -> bool:
        return bool(re.match(r"(\w+\.)?\w*optimizer\.(state|param_groups)\.", name))


class PolicyFile(SavedFile):
    """A torch checkpoint of a state dict, and the arguments of the policy's constructor."""

    def __init__(self, checkpoint: SavedFile, arguments: dict[Any, Any]) -> None:
        vars(self).update(vars(checkpoint))
        self.set_fields(arguments)

    def class_name(self) -> str:
        return policy_class(self) or ""

    def weights(self) -> Inventory:
        found = Inventory()
        found.add_graph((pickle_graph.as_dict(self.graphs[""]()) or {})["state_dict"])
        found.left_out.update({**self.unread, **_fields_with_tensors(self)})
        return found


def is_algorithm(members: Members) -> bool:
    if "parameter_list" in members:  # stable-baselines
        return False
    if any(marker in members for marker in MARKERS):
        return True
    # Any zip may have a file named `data`.
    has_weights = any(re.match(r"[^/]*\.pth", member) for member in members)
    return "data" in members and (has_weights or b'"policy' in members["data"]())


def as_policy(file: SavedFile) -> PolicyFile | None:
    parts = (pickle_graph.as_dict(file.graphs[""]()) if file.kind == file.TORCH else None) or {}
    arguments = (
        pickle_graph.as_dict(parts["data"]) if set(parts) == {"state_dict", "data"} else None
    )
    return PolicyFile(file, arguments) if arguments and "observation_space" in arguments else None


def _fields_with_tensors(file: SavedFile) -> dict[str, str]:
    holding = {}
    for name, field in file.fields.items():
        if name.startswith("_") or name in _TRAINING_STATE:
            continue
        found = Inventory()
        try:
            found.add_graph(field.graph())
        except (Unreadable, ValueError, TypeError):
            holding[name] = "a field that cannot be read"
        if any(tensor.shape or tensor.is_torch for tensor in found.tensors.values()):
            holding[name] = "a field with tensors, which load_data returns"
    return holding


def _json_field(value: Any) -> Field:
    if not (isinstance(value, dict) and _SERIALIZED in value):
        return Field(lambda: value)

    def read() -> Any:
        return pickle_graph.read_pickle(io.BytesIO(base64.b64decode(value[_SERIALIZED])))

    told = {k: v for k, v in value.items() if not k.startswith((":", "_")) and "0x" not in str(v)}
    details = ", ".join(f"{key}={' '.join(str(item).split())}" for key, item in told.items())
    description = f"{value.get(':type:', '')} {details}".strip()
    try:
        start = base64.b64decode(value[_SERIALIZED][:4])
    except (TypeError, ValueError):
        start = b""  # `read` says what is wrong with it
    return Field(read, description[:400], pickle_graph.protocol_of(start))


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
