"""A model's weights, under names that are the same in every release."""

from __future__ import annotations

import re
from typing import Any

from crossload.libraries.transformers.loading import reported

#: Buffers that a model computes from its config. Old releases saved them, and new ones do not.
_DERIVED = re.compile(
    r"(.*\.)?(position_ids|token_type_ids|masked_bias|causal_mask|_float_tensor|inv_freq"
    r"|relative_position_index|(attn|attention|crossattention)\.bias)"
)
_SPELLINGS = {
    ".parametrizations.weight.original0": ".weight_g",
    ".parametrizations.weight.original1": ".weight_v",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
}


def weights_of(model: Any) -> dict[str, Any]:
    state = {name: t for name, t in model.state_dict().items() if not _is_derived(model, name)}
    named = {_spelt(name): tensor for name, tensor in _as_saved(model, state).items()}
    return dict(sorted(named.items()))


def initialized_anew(model: Any) -> list[str]:
    """The weights that the folder had no values for."""
    missing = reported(model, "missing_keys")
    state = model.state_dict() if missing else {}
    # Some releases also list the second name of a tied weight.
    loaded = {tensor.data_ptr() for name, tensor in state.items() if name not in missing}
    return [
        name
        for name in missing
        if not _is_derived(model, name) and not (name in state and state[name].data_ptr() in loaded)
    ]


def unused(model: Any) -> list[str]:
    """The folder's weights that the model has no place for."""
    return [name for name in reported(model, "unexpected_keys") if not _DERIVED.fullmatch(name)]


def _is_derived(model: Any, name: str) -> bool:
    *path, leaf = name.split(".")
    layer = model
    for part in path:
        layer = getattr(layer, part, None)
    if "Sinusoidal" in type(layer).__name__:  # a frozen parameter that each release computes
        return True
    return bool(_DERIVED.fullmatch(name)) and leaf not in getattr(layer, "_parameters", ())


def _as_saved(model: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Undo the renaming and fusing that later releases apply to weights as they load them."""
    import transformers.modeling_utils

    revert = getattr(transformers.modeling_utils, "revert_weight_conversion", None)
    if revert:
        return dict(revert(model, state))
    mapping = getattr(model, "_checkpoint_conversion_mapping", None) or {}  # 4.52 to 4.57
    return {_before_renaming(name, mapping): tensor for name, tensor in state.items()}


def _before_renaming(name: str, mapping: dict[str, str]) -> str:
    for pattern, new in mapping.items():
        if name.startswith(new):
            return re.sub(r"\(.*\)|[\^\\]", "", pattern) + name[len(new) :]
    return name


def _spelt(name: str) -> str:
    for ending, usual in _SPELLINGS.items():
        if name.endswith(ending):
            return name[: -len(ending)] + usual
    return name
