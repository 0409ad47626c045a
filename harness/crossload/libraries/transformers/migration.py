"""Write a folder that the reader's `from_pretrained` loads as the writer's did.

The writer exports what it made of the folder. The copy then states each of those things that the
reader would otherwise take differently.
"""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from crossload.libraries.transformers import formats, loading, settings, tokens
from crossload.plugin import Change, Migrated, NotMigratable

_FACTS = "facts.json"
_TOKENIZER = "tokenizer.json"
#: Other files that go into the copy, such as a model card or the settings of a pooling layer.
_TEXT = (".json", ".md", ".txt", ".yaml", ".yml", ".jinja")


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def export(network: Any, tokenizer: Any, fallbacks: Mapping[str, Any], folder: Path) -> None:
    can_generate = settings.can_generate(network)
    facts = {
        "dtype": _dtype_of(network),
        "config": {n: [settings.value_of(network.config, n, f), f] for n, f in fallbacks.items()},
        "generation": settings.generation_settings(network) if can_generate else {},
        "anew": loading.initialized_anew(network),
        "unused": loading.unused(network),
    }
    if tokenizer is not None:
        texts = tokens.texts_for(tokenizer)
        facts.update(texts=texts, tokenizer=_behaviour_of(tokenizer, texts))
        facts["cleaned"] = tokens.cleaned_texts(tokenizer)
        facts["input_names"] = list(tokenizer.model_input_names)
        facts["special_tokens"] = list(map(str, tokenizer.all_special_tokens))
        if getattr(tokenizer, "is_fast", False):
            tokenizer.backend_tokenizer.save(str(folder / _TOKENIZER))
    (folder / _FACTS).write_text(json.dumps(facts), encoding="ascii")


def migrate(model_class: Any, source: Path, exported: Path, whole: Path, target: Path) -> Migrated:
    """`source` is the job's own copy of the model's files, and `whole` the user's folder."""
    facts = json.loads((exported / _FACTS).read_bytes())
    if facts["anew"]:
        raise NotMigratable(
            f"the folder has no values for {listed(facts['anew'])}, so they are random",
            "Save the trained model again, or name the class that it was saved from with --class.",
        )
    changes = list(_write_model(model_class, source, facts, target))
    if "tokenizer" in facts:
        changes += _write_tokenizer(source, exported, facts, target)
        changes += _keep_clean_up(facts.get("cleaned"), target)
    left = _copy_text_files(whole, target, formats.members_of(whole), "tokenizer" in facts)
    return Migrated(
        changes,
        [f"this copy is without {listed(left)}; a model among them gets a copy of its own"]
        if left
        else [],
    )


def _write_model(
    model_class: Any, source: Path, facts: Mapping[str, Any], target: Path
) -> Iterator[Change]:
    had_safetensors = any(source.glob("model*.safetensors"))
    _convert_bin_for_old_torch(source)
    yield from _drop_overrides(source / formats.CONFIG)
    own = getattr(model_class, "config_class", None)  # an Auto class has none
    config = own.from_pretrained(str(source)) if own else loading.load_config(source)
    stored = str(getattr(config, "dtype", None) or getattr(config, "torch_dtype", None) or "")
    yield from _update_config(config, facts["config"])
    network = loading.load_model(model_class, source, facts["dtype"], config=config)
    generation = getattr(network, "generation_config", None) if facts["generation"] else None
    if generation is not None:
        yield from _update_generation(network, facts["generation"])
        # `save_pretrained` refuses flags that have no effect, which many folders hold.
        network.generation_config = type(generation)()
    network.save_pretrained(str(target))
    if generation is not None:
        generation._from_model_config = False
        generation.to_json_file(str(target / "generation_config.json"))
    if not had_safetensors and any(target.glob("model*.safetensors")):
        yield Change("the weights are now safetensors")
    if stored and not stored.endswith(f".{facts['dtype']}") and stored != facts["dtype"]:
        was = stored.rpartition(".")[2]
        yield Change(f"the {was} weights are now {facts['dtype']}, as the writer loaded them")
    if facts["unused"]:
        yield Change(f"it leaves out {listed(facts['unused'])}, which the model never used")


def _drop_overrides(path: Path) -> Iterator[Change]:
    """Later releases replace all of `text_config` by their defaults and `text_config_dict`."""
    stated = formats.read_json(path)
    for name in [n for n in stated if n.endswith("_config_dict") and n[: -len("_dict")] in stated]:
        del stated[name]
        yield Change(f"the config no longer has {name}, which {name[: -len('_dict')]} includes")
    path.write_text(json.dumps(stated), encoding="ascii")


def _update_config(config: Any, wanted: Mapping[str, Any]) -> Iterator[Change]:
    for name, (value, fallback) in wanted.items():
        *path, leaf = name.split(".")
        if "rope" not in path and settings.value_of(config, name, fallback) != value:
            part = config
            for step in path:
                part = getattr(part, step)
            setattr(part, leaf, value)
            yield Change(f"the config now states {name} = {value!r}, as the writer took it")


def _update_generation(network: Any, wanted: Mapping[str, Any]) -> Iterator[Change]:
    found = settings.generation_settings(network)
    for name, value in wanted.items():
        if found.get(name) != value:
            setattr(network.generation_config, name, value)
            yield Change(f"the generation config now states {name} = {value!r}")


def _convert_bin_for_old_torch(source: Path) -> None:
    """From 4.52 on, transformers opens a .bin file only with torch 2.6 or later."""
    import torch
    import transformers.utils

    check = getattr(transformers.utils, "check_torch_load_is_safe", None)
    if check is None or torch.__version__ >= (2, 6) or any(source.glob("model*.safetensors")):
        return
    from safetensors.torch import save_file

    places = {}
    for path in sorted(source.glob("pytorch_model*.bin")):
        state = torch.load(str(path), map_location="cpu", weights_only=True)
        shard = f"{path.stem}.safetensors"
        copies = {name: tensor.contiguous().clone() for name, tensor in state.items()}
        save_file(copies, str(source / shard), {"format": "pt"})
        places.update(dict.fromkeys(state, shard))
    index = json.dumps({"metadata": {}, "weight_map": places})
    (source / "model.safetensors.index.json").write_text(index, encoding="ascii")


def _write_tokenizer(
    source: Path, exported: Path, facts: Mapping[str, Any], target: Path
) -> list[Change]:
    import transformers

    try:
        loading.load_tokenizer(source).save_pretrained(str(target))
        is_same = (
            _behaviour_of(loading.load_tokenizer(target), facts["texts"]) == facts["tokenizer"]
        )
    except Exception:
        if not (exported / _TOKENIZER).exists():
            raise
        is_same = False
    if is_same or not (exported / _TOKENIZER).exists():
        return []
    if "target ids" in facts["tokenizer"]:
        raise NotMigratable(
            f"its tokenizer's class gives other ids in transformers {transformers.__version__}, "
            "and the generic class, which keeps them, cannot encode the targets of a translation"
        )
    # A tokenizer's class builds its own rules anew. The generic class takes those of the file.
    for path in target.iterdir():
        if formats.TOKENIZER_FILES.fullmatch(path.name):
            path.unlink()
    stated = facts["tokenizer"]["settings"]
    options = {n: v for n, v in stated.items() if v is not None and n != "special_ids"}
    others = [token for token in facts["special_tokens"] if token not in options.values()]
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(exported / _TOKENIZER),
        additional_special_tokens=others,
        model_input_names=facts["input_names"],
        **options,
    ).save_pretrained(str(target))
    return [Change("the tokenizer is now of the generic class, with the writer's own rules")]


def _keep_clean_up(cleaned: Sequence[str] | None, target: Path) -> list[Change]:
    """It used to be the default, and release 5 skips it for BPE unless it is asked twice."""
    tokenizer = loading.load_tokenizer(target)
    if cleaned is None or tokens.cleaned_texts(tokenizer) == cleaned:
        return []
    path = target / "tokenizer_config.json"
    switches = [name for name in vars(tokenizer) if name.startswith("clean_up_tokenization_spaces")]
    stated = {**formats.read_json(path), **dict.fromkeys(switches, True)}
    path.write_text(json.dumps(stated, indent=2), encoding="ascii")
    return [Change("the tokenizer now states clean_up_tokenization_spaces, as the writer took it")]


def _copy_text_files(
    folder: Path, target: Path, members: Sequence[str], has_new_tokenizer: bool
) -> list[str]:
    """Return the names of the files that are left behind."""
    left = []
    for path in sorted(folder.iterdir()):
        is_tokenizer = has_new_tokenizer and formats.TOKENIZER_FILES.fullmatch(path.name)
        is_rewritten = path.name in members and not formats.PREPROCESSORS.fullmatch(path.name)
        if path.name.startswith(".") or is_tokenizer or is_rewritten:
            continue
        # The weights in a subfolder are models of their own, and get copies of their own.
        for file in filter(Path.is_file, (path, *path.glob("**/*"))):
            name = file.relative_to(folder)
            if file.suffix in _TEXT:
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target / name)
            else:
                left.append(name.as_posix())
    return left


def _behaviour_of(tokenizer: Any, texts: Sequence[str]) -> dict[str, Any]:
    return {
        "vocabulary": tokens.vocabulary_of(tokenizer).decode(),
        "settings": tokens.settings_of(tokenizer),
        **tokens.encodings_of(tokenizer, texts),
    }


def _dtype_of(network: Any) -> str:
    return str(network.dtype).rpartition(".")[2]
