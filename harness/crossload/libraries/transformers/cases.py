"""transformers: a model, with or without its tokenizer."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from crossload.libraries.transformers import (
    formats,
    forward,
    loading,
    migration,
    processors,
    settings,
    tokens,
)
from crossload.plugin import (
    Case,
    Contents,
    Gap,
    Identity,
    Migrated,
    MigrationOptions,
    NoInputs,
    SavedFile,
    UnsuitableRows,
    report_gap,
    tensors,
)
from crossload.portable.errors import describe_error
from crossload.portable.objects import ignoring_unsuitable_inputs
from crossload.portable.origin import as_version
from crossload.portable.uses import Use, doing

ANEW = "(weights initialized anew)"


def parts_of(model: Any) -> tuple[Any, Any]:
    """The network, and its tokenizer or None."""
    return (model["model"], model.get("tokenizer")) if isinstance(model, dict) else (model, None)


def _processed(model: Any) -> dict[str, Any]:
    processor = model.get("processor") if isinstance(model, dict) else None
    return {} if processor is None else processors.outputs_of(processor)


class TransformersCase(Case):
    """`build` returns a model, or a dict with a `model` and a `tokenizer` or a `processor`."""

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
        if _processed(model):
            model["processor"].save_pretrained(str(path))

    def load(self, path: Path) -> Any:
        return self._load(path)

    def load_with_float32(self, path: Path) -> Any:
        return self._load(path, "float32")

    def _load(self, path: Path, dtype: str = "") -> Any:
        network = loading.load_model(self.model_class(path), path, dtype)
        others = {}
        if self.remembered.get("has_tokenizer", formats.has_tokenizer(path)):
            others["tokenizer"] = loading.load_tokenizer(path)
        if self.remembered.get("has_processor"):
            try:
                others["processor"] = processors.load(path)
            except ImportError as error:
                reason = f"the reader lacks a package that it needs ({describe_error(error)})"
                report_gap(processors.CONFIG, reason)
                self.skipped_outputs = dict.fromkeys(self.remembered["has_processor"], reason)
        return {"model": network, **others} if others else network

    def load_original(self, path: Path) -> Any:
        import torch

        # With the reader's seed, a weight that both initialize anew could come out the same.
        torch.manual_seed(1)
        network = loading.load_model(self.model_class(path), path)
        self._report_what_is_left_out(network)
        others = {}
        for name, is_there, load in (
            ("tokenizer", formats.has_tokenizer(path), loading.load_tokenizer),
            ("processor", (path / processors.CONFIG).exists(), processors.load),
        ):
            try:
                others.update({name: load(path)} if is_there else {})
            except Exception as error:
                report_gap(name, f"the writer cannot load it ({describe_error(error)})")
        return {"model": network, **others} if others else network

    def _report_what_is_left_out(self, network: Any) -> None:
        assert self.user_file is not None
        source = self.user_file.path
        if loading.unused(network):
            report_gap(
                migration.listed(loading.unused(network)),
                f"{type(network).__name__} does not use them, even in the writer",
                Gap.LEFT_OUT,
            )
        if (source / "video_preprocessor_config.json").exists():
            report_gap("video_preprocessor_config.json", "crossload cannot call it")
        if (source / "modules.json").exists():
            reason = "sentence-transformers applies them; their files are judged on their own"
            report_gap("the steps of modules.json", reason, Gap.LEFT_OUT)
        if getattr(network.config, "auto_map", None) and not self.user_file.file.model_class:
            reason = "it was not run; if you trust it, give --class MODULE"
            report_gap("the folder's own code", reason)
        if (source / "adapter_config.json").exists():
            report_gap("adapter_config.json", "an adapter needs peft, and was not applied")

    def model_class(self, path: Path) -> Any:
        """Return the class whose `from_pretrained` loads the folder."""
        if self.user_file:
            loading.go_offline()
            given = self.user_file.given_class("from_pretrained", "a model of transformers")
            return given or loading.model_class_of(path)
        module, _, name = self.remembered["model_class"].partition(":")
        if module.startswith("transformers."):
            return loading.model_class_of(path)
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))

    def remember(self, model: Any) -> Mapping[str, Any]:
        network, tokenizer = parts_of(model)
        return {
            "model_class": f"{type(network).__module__}:{type(network).__qualname__}",
            "has_tokenizer": tokenizer is not None,
            "has_processor": list(_processed(model)),
            "settings": settings.names_and_fallbacks(network.config),
        }

    def parameters(self, model: Any) -> Mapping[str, Any]:
        network, tokenizer = parts_of(model)
        found = loading.weights_of(network)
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
            # A weight that a user's folder lacks is a fault, even if its writer lacks it too.
            ANEW: loading.initialized_anew(network)
            if self.snapshot_format or not self.user_file
            else [],
            "(class)": type(network).__name__,
            **{f"{group}.{n}": v for group, values in groups.items() for n, v in values.items()},
        }

    def defaults(self, model: Any) -> Mapping[str, Any]:
        return {f"generation.{name}": v for name, v in settings.GENERATION_DEFAULTS.items()}

    def inputs(self, model: Any) -> Any:
        """Return the model's arguments by name, and the tokenizer's texts under `text`."""
        network, tokenizer = parts_of(model)
        texts = [] if tokenizer is None else tokens.texts_for(tokenizer)
        takes_text = texts and getattr(network, "main_input_name", "input_ids") == "input_ids"
        try:
            if self.given_rows is None:
                inputs = self._inputs(model, texts)
            elif takes_text:
                inputs = self._inputs(model, self.given_rows.lines())
            else:
                inputs = self._inputs(model, texts, self.given_rows.array())
        except NoInputs as error:
            if self.given_rows is not None:
                raise UnsuitableRows(f"the model does not take them: {error}") from None
            advice = "; give --inputs" if self.user_file else ""
            report_gap("outputs", f"generated inputs do not suit it ({error}){advice}")
            return {"text": texts} if texts else {}
        self._report_rows_left_out(tokenizer, inputs)
        if self.user_file and self.generates(network, inputs):
            try:
                forward.generated_by(network, inputs)
            except Exception as error:
                self.remembered = {**self.remembered, "generates": False}
                report_gap(
                    "generate", f"it fails in the writer ({describe_error(error)})", Gap.LEFT_OUT
                )
        return inputs

    def _report_rows_left_out(self, tokenizer: Any, inputs: Mapping[str, Any]) -> None:
        if self.given_rows is None or "text" not in inputs or "input_ids" not in inputs:
            return
        rows, length = len(inputs["input_ids"]), inputs["input_ids"].shape[-1]
        longest = max(map(len, tokenizer(inputs["text"])["input_ids"]))
        if rows < len(inputs["text"]) or length < longest:
            report_gap(
                "logits of longer and further texts",
                f"the tokenizer gets them all, and the model {rows} of up to {length} tokens",
                Gap.LEFT_OUT,
            )

    def _inputs(self, model: Any, texts: list[str], given: Any = None) -> dict[str, Any]:
        network, tokenizer = parts_of(model)
        ids = [tokenizer(text)["input_ids"] for text in texts]
        return {**forward.arguments_for(network, ids, given), **({"text": texts} if texts else {})}

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return {**self.further_outputs(model, inputs), **_processed(model)}

    def holder_of_code(self, model: Any) -> Any:
        return parts_of(model)[0]

    def uses(self, model: Any, may_train: bool) -> Iterator[Use]:
        """The weights are not written again, as they may be large."""
        network, tokenizer = parts_of(model)
        yield doing("repr", repr, network)
        if tokenizer is not None:
            yield Use("decode's clean-up of spaces", lambda: tokens.cleaned_texts(tokenizer))
        parts = {"config": network.config, "tokenizer": tokenizer}
        for name, part in parts.items():
            if part is not None:
                yield doing(f"saving its {name} again", part.save_pretrained, "saved again")

    def further_outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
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
        takes_text = {"input_ids", "attention_mask"} <= {*arguments}
        return bool(self.remembered.get("generates", takes_text) and settings.can_generate(network))

    def unchecked(self, model: Any) -> Mapping[str, str]:
        reason = "transformers builds them from the config, and the outputs are compared"
        return {"layers' attributes and computed buffers": reason}

    def try_calling(self, model: Any) -> None:
        with ignoring_unsuitable_inputs():
            forward.arguments_for(parts_of(model)[0])

    def stored_contents(self, file: SavedFile) -> Contents:
        assert isinstance(file, formats.Folder)
        fields = {
            f"config.{name}": value
            for name, value in file.config.items()
            if settings.is_setting(name) and isinstance(value, (int, float, str)) and value
        }
        unread = {"weights": "only the writer shows which of them the model uses"}
        return Contents({ANEW: [], **fields}, {}, unread)

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        network = parts_of(model)[0]
        found = {name: settings.value_of(network, name) for name in stored.fields if name != ANEW}
        return Contents({ANEW: loading.initialized_anew(network), **found}, {})

    def export(self, model: Any, folder: Path) -> None:
        migration.export(*parts_of(model), self.remembered["settings"], folder)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        whole = self.user_file.path if self.user_file else source
        return migration.migrate(self.model_class(source), source, exported, whole, target)


class LargeModelCase(TransformersCase):
    #: It is called in float32, where deep layers add up their rounding.
    atol = 1e-3


def identify(file: SavedFile) -> Identity:
    assert isinstance(file, formats.Folder)
    size = sum(tensors.count_of(tensor.shape) for tensor in file.variables.values())
    return Identity(
        LargeModelCase if size > forward.MOST_IN_DOUBLE else TransformersCase,
        members=list(formats.members_of(Path(file.name))),
        has_known_writer=file.has_bin or bool(as_version(file.versions["transformers"])),
        copy_suffix="",
    )
