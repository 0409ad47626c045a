"""Load a folder as its users do, but never from a hub and never with the folder's own code."""

from __future__ import annotations

import json
import logging
import os
import re
from pathlib import Path
from typing import Any

from crossload.libraries.transformers.formats import CONFIG
from crossload.plugin import CaseError
from crossload.portable.errors import LoadError

#: The attribute of a loaded model that holds the library's report on its weights.
_REPORT = "_crossload_report"
_ABOUT_WEIGHTS = re.compile("newly initialized|were not used|LOAD REPORT")


def go_offline() -> None:
    """transformers reads these when it is imported. Release 5 fetches kernels by default."""
    os.environ.update(HF_HUB_OFFLINE="1", TRANSFORMERS_OFFLINE="1", USE_HUB_KERNELS="0")


def model_class_of(folder: Path) -> Any:
    import transformers

    stated = json.loads((folder / CONFIG).read_bytes())
    name = (stated.get("architectures") or ["AutoModel"])[0]
    if name != "AutoModel" and name in dir(transformers):
        return getattr(transformers, name)
    if stated.get("auto_map"):
        raise CaseError(
            f"the class {name} is code in the folder, which crossload never runs by itself; "
            "if you trust it, give --path DIR --class MODULE:NAME"
        )
    config = load_config(folder)  # the library refuses a type of model that it does not have
    if name == "AutoModel":
        return transformers.MODEL_MAPPING[type(config)]
    raise LoadError(
        f"transformers {transformers.__version__} has no class {name}.",
        next_step="Name the class with --class MODULE:NAME.",
    )


def load_config(folder: Path) -> Any:
    import transformers

    return transformers.AutoConfig.from_pretrained(
        str(folder), local_files_only=True, trust_remote_code=False
    )


def load_model(model_class: Any, folder: Path, dtype: str = "", **options: Any) -> Any:
    import torch
    import transformers

    os.environ["USE_HUB_KERNELS"] = "0"
    _pass_on_warnings_about_weights()
    if dtype and _release(transformers) >= (4, 9):
        name = "dtype" if _release(transformers) >= (4, 56) else "torch_dtype"
        options[name] = getattr(torch, dtype)
    model, report = model_class.from_pretrained(
        str(folder), local_files_only=True, output_loading_info=True, **options
    )
    setattr(model, _REPORT, report)
    return model


def load_tokenizer(folder: Path) -> Any:
    import transformers

    return transformers.AutoTokenizer.from_pretrained(
        str(folder), local_files_only=True, trust_remote_code=False
    )


def reported(model: Any, kind: str) -> list[str]:
    """The library's `missing_keys` or `unexpected_keys`; none for a model that was not loaded."""
    return sorted(getattr(model, _REPORT, {}).get(kind, ()))


def _release(module: Any) -> tuple[int, ...]:
    return tuple(map(int, module.__version__.split(".")[:2]))


class _ToRootLogger(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if _ABOUT_WEIGHTS.search(record.getMessage()):
            logging.getLogger().handle(record)


_HANDLER = _ToRootLogger(logging.WARNING)


def _pass_on_warnings_about_weights() -> None:
    """transformers keeps its log to itself, unless the variable CI is set."""
    logger = logging.getLogger("transformers")
    logger.propagate = False
    logger.addHandler(_HANDLER)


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
