"""What a tokenizer holds, and the ids that it gives."""

from __future__ import annotations

import copy
import json
import random
from typing import Any, Sequence

_SPECIAL = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
#: Each meets a rule in which tokenizers differ.
_PROBES = (
    "The quick brown fox jumps over the lazy dog.",
    "Hello, World! It's 3.14159, isn't it? (2024-02-29)",
    " a leading space,  two spaces,\ta tab\nand a new line \n\n",
    "Café naïve Ångström cafe\u0301 STRASSE Straße ﬁ ① ½",
    "日本語の文と中文句子 한국어 русский ελληνικά العربية हिन्दी",
    "emoji 🙂👍🏽, zero\u200bwidth, no\u00a0break, and 1234567890",
    "def f(x):\n    return x_1**2  # https://example.org/a?b=c",
    "",
)


def texts_for(tokenizer: Any) -> list[str]:
    """Fixed texts, then some from the tokenizer's own vocabulary, which may be any language's."""
    chance = random.Random(0)
    ordinary = sorted({*tokenizer.get_vocab().values()} - {*tokenizer.all_special_ids})
    own = [tokenizer.decode([chance.choice(ordinary) for _ in range(12)]) for _ in range(3)]
    added = sorted({*map(str, tokenizer.all_special_tokens), *tokenizer.get_added_vocab()})
    return [
        *_PROBES,
        *own,
        " ".join(f"a {token} b{token}c" for token in added[:8] + added[8:][-8:]),
    ]


def vocabulary_of(tokenizer: Any) -> bytes:
    entries = sorted((number, token) for token, number in tokenizer.get_vocab().items())
    return json.dumps(entries, separators=(",", ":")).encode()


def settings_of(tokenizer: Any) -> dict[str, Any]:
    special = {f"{kind}_token": getattr(tokenizer, f"{kind}_token", None) for kind in _SPECIAL}
    return {
        **{name: None if token is None else str(token) for name, token in special.items()},
        "special_ids": sorted(set(tokenizer.all_special_ids)),
        "model_max_length": tokenizer.model_max_length,
        "padding_side": tokenizer.padding_side,
        "truncation_side": getattr(tokenizer, "truncation_side", "right"),
        "chat_template": getattr(tokenizer, "chat_template", None),
    }


def encodings_of(tokenizer: Any, texts: Sequence[str]) -> dict[str, list[list[int]]]:
    """One table for each kind, with a row for each text. Decoded text is given as code points."""
    alone = [tokenizer(text)["input_ids"] for text in texts]
    pairs = [tokenizer(text, other or "a") for text, other in zip(texts, [*texts[1:], ""])]
    decoded = [tokenizer.decode(ids, clean_up_tokenization_spaces=False) for ids in alone]
    return {
        "ids": _table(alone),
        "pair ids": _table([pair["input_ids"] for pair in pairs]),
        # A type of 0 means what no type does, and releases differ in which of the two they give.
        "pair type ids": _table([pair.get("token_type_ids", ()) for pair in pairs], 0),
        "decoded": _table([list(map(ord, text)) for text in decoded]),
        **_target_ids(tokenizer, texts),
    }


def has_targets(tokenizer: Any) -> bool:
    """Whether its class encodes the target of a translation in another way than the source."""
    return hasattr(tokenizer, "set_tgt_lang_special_tokens") or hasattr(tokenizer, "spm_target")


def _target_ids(tokenizer: Any, texts: Sequence[str]) -> dict[str, list[list[int]]]:
    if not has_targets(tokenizer):
        return {}
    trial = copy.deepcopy(tokenizer)
    trial.tgt_lang = getattr(trial, "tgt_lang", None) or getattr(trial, "src_lang", None)
    if hasattr(trial, "_switch_to_target_mode"):
        return {"target ids": _table([trial(text_target=text)["input_ids"] for text in texts])}
    with trial.as_target_tokenizer():
        return {"target ids": _table([trial(text)["input_ids"] for text in texts])}


def _table(rows: Sequence[Sequence[int]], filler: int = -1) -> list[list[int]]:
    """Its width is rounded up, so that a few more tokens show as differences and not as a shape."""
    longest = max((len(row) for row in rows if set(row) - {filler}), default=0)
    width = (longest // 256 + 1) * 256
    return [[*row, *[filler] * width][:width] for row in rows]


def cleaned_texts(tokenizer: Any) -> list[str]:
    """What `decode` gives by default, which in some releases drops spaces before punctuation."""
    texts = (*_PROBES[:2], "well , it 's so . is n't it ?")
    return [tokenizer.decode(tokenizer(text)["input_ids"]) for text in texts]
