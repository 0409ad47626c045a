"""Derive a model's arguments from its config, and call it."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, Iterator, Mapping, Sequence

from crossload.libraries.transformers import settings
from crossload.plugin import NoInputs
from crossload.portable.errors import describe_error

_ROWS = 4
_LONGEST = 48
#: A language model gives a logit for each row, position and word, so it gets fewer rows.
_MOST_LOGITS = 1 << 24
_NEW_TOKENS = 4
#: A larger model is called in float32, as float64 would double its memory.
MOST_IN_DOUBLE = 400_000_000


def arguments_for(
    model: Any, ids: Sequence[Sequence[int]] = (), given: Any = None
) -> dict[str, Any]:
    """`ids` come from a tokenizer, and `given` is the user's array for the main input."""
    problem, cause = "it takes no token ids, image or sound", None
    for arguments in _candidates(model, ids, given):
        try:
            outputs = outputs_of(model, arguments)
        except Exception as error:
            problem, cause = f"it raises {describe_error(error)}", error
            continue
        if any((abs(value - value[:1]) > 1e-6).any() for value in outputs.values() if value.ndim):
            return arguments
        problem = "it gives the same output for every row"
    raise NoInputs(problem) from cause


def outputs_of(model: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Its logits, or else its other outputs."""
    import torch

    def call(dtype: Any) -> dict[str, Any]:
        given = {name: torch.as_tensor(value) for name, value in arguments.items()}
        given = {n: v.to(dtype) if v.is_floating_point() else v for n, v in given.items()}
        return dict(model(**given, return_dict=True))

    found = {n: v for n, v in _call_widened(model, call).items() if torch.is_tensor(v)}
    found = {name: value for name, value in found.items() if "logits" in name} or found
    mask = arguments.get("attention_mask")
    return {
        name: _without_padding(model, name, value.float().numpy(), mask)
        for name, value in found.items()
    }


def generated_by(model: Any, arguments: Mapping[str, Any]) -> Any:
    """A few greedy tokens after the first row, which take the path through the model's cache."""
    import torch

    def call(dtype: Any) -> Any:
        length = int(arguments["attention_mask"][0].sum())
        ids = torch.as_tensor(arguments["input_ids"][:1, : max(1, length - _NEW_TOKENS)])
        greedy = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1}
        return model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=_NEW_TOKENS, **greedy
        )

    result = _call_widened(model, call)
    return getattr(result, "sequences", result).numpy()


def _call_widened(model: Any, call: Any) -> Any:
    """Each release rounds float32 in its own way. In float64 the tolerance can stay tight."""
    import torch

    if model.num_parameters() <= MOST_IN_DOUBLE:
        with contextlib.suppress(Exception), _evaluating(model, torch.float64):
            return call(torch.float64)
    with _evaluating(model, torch.float32):  # some kernels take no float64
        return call(torch.float32)


@contextlib.contextmanager
def _evaluating(model: Any, dtype: Any) -> Iterator[None]:
    import torch

    modes = [(layer, layer.training) for layer in model.modules()]
    floats = [
        (t, t.dtype) for t in (*model.parameters(), *model.buffers()) if t.is_floating_point()
    ]
    model.eval()
    try:
        for tensor, own in floats:
            tensor.data = tensor.data.to(torch.promote_types(own, dtype))
        with torch.no_grad():
            yield
    finally:
        for tensor, own in floats:
            tensor.data = tensor.data.to(own)
        for layer, mode in modes:
            layer.training = mode


def _without_padding(model: Any, name: str, value: Any, mask: Any) -> Any:
    """What a model gives at a padded position is undefined."""
    is_by_position = value.ndim > 2 or name in ("start_logits", "end_logits")
    is_decoded = getattr(model.config, "is_encoder_decoder", False) and "encoder" not in name
    if mask is not None and is_by_position and not is_decoded and value.shape[:2] == mask.shape:
        value[mask == 0] = 0
    return value


def _candidates(model: Any, ids: Sequence[Sequence[int]], given: Any) -> Iterator[dict[str, Any]]:
    import numpy

    taken = inspect.signature(model.forward).parameters
    chance = numpy.random.RandomState(0)
    shapes = {name: shape for name, shape in _signal_shapes(model.config).items() if name in taken}
    main = getattr(model, "main_input_name", "input_ids")
    main = main if main in taken else next(iter(shapes), main)
    options: list[dict[str, Any]] = []
    if given is not None and main != "input_ids":
        options.append({main: given.astype("float32")})
    elif "input_ids" in taken:
        rows = given.astype("int64").tolist() if given is not None else ids
        text = _text_arguments(model, taken, rows or _random_ids(model, chance))
        count = len(text["input_ids"])
        signals = {name: _noise(chance, count, shape) for name, shape in shapes.items()}
        options += [{**text, **signals}] if signals else []
        options.append(text)
        if "MultipleChoice" in type(model).__name__:
            options = [{name: numpy.stack([v, v[::-1]], 1) for name, v in text.items()}]
    if given is None and main in shapes:
        options.append({main: _noise(chance, _ROWS, shapes[main])})
    for arguments in options:
        if "decoder_input_ids" in taken:
            count = len(next(iter(arguments.values())))
            words = _first(model.config, "decoder_vocab_size", "vocab_size") or 2
            arguments["decoder_input_ids"] = chance.randint(0, words, (count, 5), "int64")
        yield arguments


def _text_arguments(
    model: Any, taken: Mapping[str, Any], rows: Sequence[Sequence[int]]
) -> dict[str, Any]:
    import numpy

    # Some models count positions from 2. The last id may be a token that the model looks for.
    longest = min(_LONGEST, (_first(model.config, "max_position_embeddings") or 1000) - 2)
    rows = [[*row[:-1][: longest - 1], row[-1]] for row in rows if len(row)]
    length = max(map(len, rows), default=1)
    has_head = model.get_output_embeddings() is not None
    width = _first(model.config, "vocab_size" if has_head else "hidden_size") or 1
    rows = rows[: max(_ROWS, _MOST_LOGITS // (length * width))]
    padding = max(_first(model.config, "pad_token_id") or 0, 0)
    found = {
        "input_ids": [[*row, *[padding] * (length - len(row))] for row in rows],
        "attention_mask": [[int(place < len(row)) for place in range(length)] for row in rows],
    }
    if "token_type_ids" in taken and (_first(model.config, "type_vocab_size") or 0) > 1:
        found["token_type_ids"] = [
            [int(2 * place > len(row)) for place in range(length)] for row in rows
        ]
    return {name: numpy.array(values, "int64") for name, values in found.items()}


def _random_ids(model: Any, chance: Any) -> list[list[int]]:
    words = _first(model.config, "vocab_size") or 2
    end = _first(model.config, "eos_token_id")
    ordinary = [n for n in range(words) if n not in (end, _first(model.config, "pad_token_id"))]
    last = [end] if end is not None and end < words else []
    return [[*chance.choice(ordinary, 24 - 5 * row).tolist(), *last] for row in range(_ROWS)]


def _signal_shapes(config: Any) -> dict[str, tuple[int, ...]]:
    size = getattr(getattr(config, "vision_config", config), "image_size", None) or 224
    sides = tuple(size) if isinstance(size, (list, tuple)) else (size, size)
    frames = 2 * (_first(config, "max_source_positions") or 50)
    return {
        "pixel_values": (_first(config, "num_channels") or 3, *sides),
        "input_values": (4000,),
        "input_features": (_first(config, "num_mel_bins") or 80, frames),
    }


def _noise(chance: Any, rows: int, shape: tuple[int, ...]) -> Any:
    return chance.standard_normal((rows, *shape)).astype("float32")


def _first(config: Any, *names: str) -> int | None:
    """The first of these numbers that the config or one of its parts has."""
    parts = ("", "text_config.", "decoder.", "vision_config.", "encoder.")
    values = (settings.value_of(config, part + name) for name in names for part in parts)
    return next((value for value in values if isinstance(value, int)), None)
