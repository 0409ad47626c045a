"""Tiny models from a config, in the folders that `save_pretrained` writes."""

from pathlib import Path

import transformers
from tokenizers import ByteLevelBPETokenizer

from crossload import TransformersCase

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] the quick brown fox jump ##s over lazy dog cafe . , ! a b"
#: With the usual 0.02, every layer of so small a model is nearly linear.
SMALL = {
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 12,
    "initializer_range": 0.4,
}


def bert_config(**settings):
    return transformers.BertConfig(vocab_size=24, layer_norm_eps=1e-7, **SMALL, **settings)


class Classifier(TransformersCase):
    name = "transformers_bert"

    def build(self):
        Path("vocab.txt").write_text("\n".join(WORDS.split()), encoding="utf-8")
        tokenizer = transformers.BertTokenizerFast.from_pretrained(".", model_max_length=40)
        tokenizer.add_tokens(["crossload"])
        config = bert_config(hidden_act="relu", id2label={0: "no", 1: "maybe", 2: "yes"})
        return {"model": transformers.BertForSequenceClassification(config), "tokenizer": tokenizer}


class LanguageModel(TransformersCase):
    name = "transformers_gpt2"

    def build(self):
        pairs = ByteLevelBPETokenizer()
        pairs.train_from_iterator([WORDS] * 2, vocab_size=280, special_tokens=["<|endoftext|>"])
        pairs.save_model(".")
        tokenizer = transformers.GPT2TokenizerFast.from_pretrained(".")
        sizes = {"vocab_size": 280, "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 64}
        config = transformers.GPT2Config(
            **sizes, initializer_range=0.4, bos_token_id=0, eos_token_id=0
        )
        model = transformers.GPT2LMHeadModel(config)
        generation = getattr(model, "generation_config", model.config)
        generation.max_length, generation.repetition_penalty = 17, 1.3
        return {"model": model, "tokenizer": tokenizer}


class EncoderDecoder(TransformersCase):
    name = "transformers_t5"

    def build(self):
        sizes = {"vocab_size": 30, "d_model": 8, "d_kv": 4, "d_ff": 12, "num_layers": 1}
        config = transformers.T5Config(**sizes, num_heads=2, decoder_start_token_id=0)
        return transformers.T5ForConditionalGeneration(config)


class Images(TransformersCase):
    """Release 5 renames its layers as it loads them."""

    name = "transformers_vit"

    def build(self):
        config = transformers.ViTConfig(**SMALL, image_size=8, patch_size=4)
        return transformers.ViTForImageClassification(config)


class Sharded(TransformersCase):
    name = "transformers_llama_sharded"
    requires = ["transformers>=4.45", "torch"]
    save_options = {"max_shard_size": "2KB"}

    def build(self):
        rope = {"rope_theta": 500.0, "rope_scaling": {"rope_type": "linear", "factor": 2.0}}
        config = transformers.LlamaConfig(vocab_size=30, **SMALL, **rope)
        return transformers.LlamaForCausalLM(config)


class HalfPrecision(TransformersCase):
    name = "transformers_half"

    def build(self):
        """As the writer's own `from_pretrained` gives it back."""
        transformers.BertModel(bert_config()).half().save_pretrained("half")
        return transformers.BertModel.from_pretrained("half")

    def save(self, model, path):
        Path("half").rename(path)


class RelativePositions(TransformersCase):
    name = "transformers_relative_positions"

    def build(self):
        config = bert_config(position_embedding_type="relative_key", max_position_embeddings=32)
        return transformers.BertModel(config)
