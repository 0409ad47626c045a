"""transformers: a model, with or without its tokenizer."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.transformers import formats, forward, loading, settings, tokens, weights
from crossload.plugin import Case, CaseError, NoInputs

ANEW = "(weights initialized anew)"


def parts_of(model: Any) -> tuple[Any, Any]:
    """The network, and its tokenizer or None."""
    return (model["model"], model.get("tokenizer")) if isinstance(model, dict) else (model, None)


class TransformersCase(Case):
    """`build` returns a model, or `{"model": model, "tokenizer": tokenizer}`."""

    requires: Sequence[str] = ("transformers", "torch")
    #: Even in float64, some layers round their norms and softmaxes to float32.
    atol = 5e-5
    #: Arguments for the model's `save_pretrained`, such as `max_shard_size`.
    save_options: Mapping[str, Any] = {}

    @classmethod
    def warm_up(cls) -> None:
        for module in ("modeling_utils", "models.auto.tokenization_auto"):
            importlib.import_module(f"transformers.{module}")

    def save(self, model: Any, path: Path) -> None:
        network, tokenizer = parts_of(model)
        network.save_pretrained(str(path), **self.save_options)
        if tokenizer is not None:
            tokenizer.save_pretrained(str(path))

    def load(self, path: Path) -> Any:
        return self._load(path)

    def load_with_float32(self, path: Path) -> Any:
        return self._load(path, "float32")

    def _load(self, path: Path, dtype: str = "") -> Any:
        network = loading.load_model(self.model_class(path), path, dtype)
        if not self.remembered.get("has_tokenizer", formats.has_tokenizer(path)):
            return network
        return {"model": network, "tokenizer": loading.load_tokenizer(path)}

    def model_class(self, path: Path) -> Any:
        """Return the class whose `from_pretrained` loads the folder."""
        module, _, name = self.remembered["model_class"].partition(":")
        if module.startswith("transformers."):
            return loading.model_class_of(path)
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))

    def remember(self, model: Any) -> Mapping[str, Any]:
        network, tokenizer = parts_of(model)
        return {
            "model_class": f"{type(network).__module__}:{type(network).__qualname__}",
            "has_tokenizer": tokenizer is not None,
            "settings": settings.names_and_fallbacks(network.config),
        }

    def parameters(self, model: Any) -> Mapping[str, Any]:
        network, tokenizer = parts_of(model)
        found = weights.weights_of(network)
        if tokenizer is not None:
            found["tokenizer.vocabulary"] = tokens.vocabulary_of(tokenizer)
        return found

    def fields(self, model: Any) -> Mapping[str, Any]:
        network, tokenizer = parts_of(model)
        names = self.remembered.get("settings", {}).items()
        groups = {
            "config": {n: settings.value_of(network.config, n, fallback) for n, fallback in names},
            "generation": settings.generation_settings(network)
            if settings.can_generate(network)
            else {},
            "tokenizer": {} if tokenizer is None else tokens.settings_of(tokenizer),
        }
        return {
            ANEW: weights.initialized_anew(network),
            "(class)": type(network).__name__,
            **{f"{group}.{n}": v for group, values in groups.items() for n, v in values.items()},
        }

    def defaults(self, model: Any) -> Mapping[str, Any]:
        return {f"generation.{name}": v for name, v in settings.GENERATION_DEFAULTS.items()}

    def inputs(self, model: Any) -> Any:
        """Return the model's arguments by name, and the tokenizer's texts under `text`."""
        tokenizer = parts_of(model)[1]
        try:
            return self._inputs(model, [] if tokenizer is None else tokens.texts_for(tokenizer))
        except NoInputs as error:
            raise CaseError(f"no inputs suit the model ({error}); write `inputs`") from None

    def _inputs(self, model: Any, texts: list[str], given: Any = None) -> dict[str, Any]:
        network, tokenizer = parts_of(model)
        ids = [tokenizer(text)["input_ids"] for text in texts]
        return {**forward.arguments_for(network, ids, given), **({"text": texts} if texts else {})}

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        network, tokenizer = parts_of(model)
        arguments = {name: value for name, value in inputs.items() if name != "text"}
        found = forward.outputs_of(network, arguments) if arguments else {}
        if self.generates(network, arguments):
            found["generated ids"] = forward.generated_by(network, arguments)
        if "text" in inputs:
            encodings = tokens.encodings_of(tokenizer, inputs["text"])
            found.update((f"tokenizer {name}", value) for name, value in encodings.items())
        return found

    def generates(self, network: Any, arguments: Mapping[str, Any]) -> bool:
        """Whether `outputs` also compares a few greedy tokens."""
        return settings.can_generate(network) and {"input_ids", "attention_mask"} <= {*arguments}

    def unchecked(self, model: Any) -> Mapping[str, str]:
        reason = "transformers builds them from the config, and the outputs are compared"
        return {"layers' attributes and computed buffers": reason}
