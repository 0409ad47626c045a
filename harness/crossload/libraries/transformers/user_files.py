"""A user's `save_pretrained` folder."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.transformers import (
    formats,
    forward,
    loading,
    migration,
    settings,
    tokens,
    weights,
)
from crossload.libraries.transformers.cases import ANEW, TransformersCase, parts_of
from crossload.plugin import (
    CaseError,
    Contents,
    FileCase,
    Identity,
    Migrated,
    MigrationOptions,
    NoInputs,
    Refusal,
    SavedFile,
    UnsuitableRows,
    UserFile,
    as_version,
    describe_error,
    tensors,
)

#: For a model that is called in float32, where deep layers add up their rounding.
_FLOAT32_TOLERANCE = 1e-3


def identify(file: SavedFile) -> Identity:
    assert isinstance(file, formats.Folder)
    size = sum(tensors.count_of(tensor.shape) for tensor in file.variables.values())
    return Identity(
        PretrainedFolder,
        {"is_large": size > forward.MOST_IN_DOUBLE},
        has_known_writer=file.has_bin or bool(as_version(file.versions["transformers"])),
        copy_suffix="",
    )


class PretrainedFolder(UserFile, TransformersCase):
    packages = ("transformers", "tokenizers")
    fallbacks = ("float32",)

    @classmethod
    def warm_up(cls) -> None:
        loading.go_offline()
        super().warm_up()

    def configure(self, file: FileCase) -> None:
        loading.go_offline()
        super().configure(file)
        #: What keeps the folder from being `exact`, and what is only listed.
        self._gaps: dict[str, str] = {}
        self._notes: dict[str, str] = {}
        self._is_writer = False
        if file.settings["is_large"]:
            self.atol = _FLOAT32_TOLERANCE

    def copy_original(self) -> Path:
        """Only the model: a training run keeps its checkpoints in the same folder."""
        source, self.original = Path(self.file.source), Path("original").absolute()
        self.original.mkdir()
        for name in formats.members_of(source):
            shutil.copyfile(source / name, self.original / name)
        return self.original

    def model_class(self, path: Path) -> Any:
        given = self.given_class()
        if given is not None and not hasattr(given, "from_pretrained"):
            raise CaseError(f"--class {self.file.model_class} is not a model of transformers")
        return given or loading.model_class_of(path)

    def build(self) -> Any:
        import torch

        # With the reader's seed, a weight that both initialize anew could come out the same.
        torch.manual_seed(1)
        self._is_writer = True
        folder = self.copy_original()
        network = loading.load_model(self.model_class(folder), folder)
        self._note_what_is_left_out(network)
        if not formats.has_tokenizer(folder):
            return network
        try:
            return {"model": network, "tokenizer": loading.load_tokenizer(folder)}
        except Exception as error:
            self._gaps["tokenizer"] = f"the writer cannot load it ({describe_error(error)})"
            return network

    def _note_what_is_left_out(self, network: Any) -> None:
        source = Path(self.file.source)
        if weights.unused(network):
            self._notes[migration.listed(weights.unused(network))] = (
                f"{type(network).__name__} does not use them, even in the writer"
            )
        for name in filter(formats.PREPROCESSORS.fullmatch, formats.members_of(source)):
            self._notes[name] = "images and sounds go to the model without its preprocessor"
        if getattr(network.config, "auto_map", None) and not self.file.model_class:
            self._notes["the folder's own code"] = "it is never run; transformers' class was used"
        if (source / "adapter_config.json").exists():
            self._gaps["adapter_config.json"] = "an adapter needs peft, and was not applied"

    def fields(self, model: Any) -> Mapping[str, Any]:
        # A weight that the folder lacks is a fault, even if the writer lacks it too.
        return {**super().fields(model), **({ANEW: []} if self._is_writer else {})}

    def inputs(self, model: Any) -> Any:
        network, tokenizer = parts_of(model)
        texts = [] if tokenizer is None else tokens.texts_for(tokenizer)
        takes_text = texts and getattr(network, "main_input_name", "input_ids") == "input_ids"
        try:
            if self.rows is None:
                inputs = self._inputs(model, texts)
            elif takes_text:
                inputs = self._inputs(model, self.rows.lines())
            else:
                inputs = self._inputs(model, texts, self.rows.array())
        except NoInputs as error:
            if self.rows is not None:
                raise UnsuitableRows(f"the model does not take them: {error}") from None
            self._gaps["outputs"] = f"generated inputs do not suit it ({error}); give --inputs"
            return {"text": texts} if texts else {}
        self._note_rows_left_out(tokenizer, inputs)
        if super().generates(network, inputs):
            try:
                forward.generated_by(network, inputs)
                self.remembered = {**self.remembered, "generates": True}
            except Exception as error:
                self._notes["generate"] = f"it fails in the writer ({describe_error(error)})"
        return inputs

    def _note_rows_left_out(self, tokenizer: Any, inputs: Mapping[str, Any]) -> None:
        if self.rows is None or "text" not in inputs or "input_ids" not in inputs:
            return
        rows, length = len(inputs["input_ids"]), inputs["input_ids"].shape[-1]
        longest = max(map(len, tokenizer(inputs["text"])["input_ids"]))
        if rows < len(inputs["text"]) or length < longest:
            self._notes["logits of longer and further texts"] = (
                f"the tokenizer gets them all, and the model {rows} of up to {length} tokens"
            )

    def generates(self, network: Any, arguments: Mapping[str, Any]) -> bool:
        return bool(self.remembered.get("generates"))

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {**super().remember(model), "unread": list(self._gaps)}

    def unchecked(self, model: Any) -> Mapping[str, str]:
        return {**super().unchecked(model), **self._notes, **self._gaps}

    def try_calling(self, model: Any) -> None:
        try:
            forward.arguments_for(parts_of(model)[0])
        except NoInputs as error:
            if isinstance(error.__cause__, Exception) and self.is_missing_state(error.__cause__):
                raise error.__cause__ from None

    def stored_contents(self, file: SavedFile) -> Contents:
        assert isinstance(file, formats.Folder)
        fields = {
            f"config.{name}": value
            for name, value in file.config.items()
            if settings.is_setting(name) and isinstance(value, (int, float, str)) and value
        }
        unread = {"weights": "only the writer shows which of them the model uses"}
        return Contents({ANEW: [], **fields}, {}, unread)

    def loaded_contents(
        self, model: Any, fields: Sequence[str], tensors: Sequence[str]
    ) -> Contents:
        network = parts_of(model)[0]
        found = {name: settings.value_of(network, name) for name in fields if name != ANEW}
        return Contents({ANEW: weights.initialized_anew(network), **found}, {})

    def export(self, model: Any, folder: Path) -> None:
        migration.export(*parts_of(model), self.remembered["settings"], folder)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated | Refusal:
        whole = Path(self.file.source)
        return migration.migrate(self.model_class(source), source, exported, whole, target)
