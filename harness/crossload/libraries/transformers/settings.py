"""A model's config and generation settings, in a form that is the same in every release."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping

#: What a setting reads as where the config has no such attribute.
ABSENT = "(absent)"
#: What `generate` uses where nothing is set. Release 4 stores these, and release 5 stores None.
GENERATION_DEFAULTS = {
    **dict.fromkeys(("min_length", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size"), 0),
    **dict.fromkeys(("num_beams", "num_beam_groups", "num_return_sequences"), 1),
    **dict.fromkeys(("temperature", "top_p", "typical_p"), 1.0),
    **dict.fromkeys(("length_penalty", "repetition_penalty"), 1.0),
    **dict.fromkeys(("do_sample", "early_stopping", "remove_invalid_values"), False),
    **dict.fromkeys(("output_scores", "return_dict_in_generate"), False),
    **dict.fromkeys(("bad_words_ids", "suppress_tokens", "begin_suppress_tokens")),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "max_new_tokens")),
    "exponential_decay_length_penalty": None,
    "diversity_penalty": 0.0,
    "max_length": 20,
    "top_k": 50,
}
_TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
#: Bookkeeping, and what the weights show better: their dtype and their ties.
_LEFT_OUT = re.compile(
    r"_.*|transformers_version|architectures|(torch_)?dtype|tie_word_embeddings|\w+_config_dict"
)
#: Release 5 gathers these in one dict, which `_rope` reads.
_ROPE = re.compile(
    r"\w*(rope|rotary)_(theta|scaling|parameters|pct|emb_base|factor|local_base_freq)"
)


def names_and_fallbacks(config: Any) -> dict[str, Any]:
    """Each setting by dotted name, with what it means for a release to lack it.

    Release 5 dropped attributes that every config of release 4 has. Unused, they hold a default.
    """
    import transformers

    common = transformers.PretrainedConfig().to_dict()
    return {name: common.get(name.rpartition(".")[2], ABSENT) for name in _names(config)}


def is_setting(name: str) -> bool:
    return not (_LEFT_OUT.fullmatch(name) or _ROPE.fullmatch(name) or name in GENERATION_DEFAULTS)


def value_of(config: Any, name: str, fallback: Any = ABSENT) -> Any:
    first, _, rest = name.partition(".")
    if first == "rope" and rest:
        return _plain(_rope(config).get(rest, fallback))
    value = getattr(config, first, fallback)
    return value_of(value, rest, fallback) if rest else _plain(value)


def can_generate(model: Any) -> bool:
    """The library's own answer changed for masked language models."""
    name = " ".join(base.__name__ for base in type(model).__mro__)
    has_head = re.search("CausalLM|LMHeadModel|ConditionalGeneration|MTModel|EncoderDecoder", name)
    return bool(has_head) and hasattr(model, "generate")


def generation_settings(model: Any) -> dict[str, Any]:
    """Releases before 4.26 keep them in the config."""
    own = getattr(model, "generation_config", None)
    names = [*GENERATION_DEFAULTS, *_TOKEN_IDS, *(own.to_diff_dict() if own else ())]
    values = {name: getattr(own or model.config, name, None) for name in names}
    return {
        name: GENERATION_DEFAULTS.get(name) if value is None else _plain(value)
        for name, value in values.items()
        # These three repeat the config.
        if not _LEFT_OUT.fullmatch(name)
        and name not in ("use_cache", "output_attentions", "output_hidden_states")
    }


def _names(config: Any) -> Iterator[str]:
    for name in filter(is_setting, config.to_dict()):
        value = getattr(config, name, None)
        if hasattr(value, "to_diff_dict") and hasattr(value, "model_type"):
            yield from (f"{name}.{inner}" for inner in _names(value))
        else:
            yield name
    yield from (f"rope.{name}" for name in _rope(config))


def _rope(config: Any) -> dict[str, Any]:
    """Release 4 keeps `rope_parameters` as an attribute that nothing reads."""
    found = dict(getattr(config, "rope_scaling", None) or {})
    found = dict(found.get("full_attention") or found)
    if "type" in found:
        found.setdefault("rope_type", found.pop("type"))
    if getattr(config, "rope_theta", None):
        found["rope_theta"] = config.rope_theta
    if found.get("rope_type") == "default":
        del found["rope_type"]
    return found


def _plain(value: Any) -> Any:
    """As JSON gives it back."""
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value if isinstance(value, (type(None), int, float, str)) else str(value)
