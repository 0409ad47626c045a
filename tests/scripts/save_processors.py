"""Save folders with an image processor, a translator's tokenizer and a pooling layer."""

import json
from pathlib import Path

import tokenizers
import torch
import transformers
from safetensors.torch import save_file

SIZES = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1, "intermediate_size": 8}

config = transformers.ViTConfig(image_size=32, patch_size=16, initializer_range=0.4, **SIZES)
transformers.ViTForImageClassification(config).save_pretrained("models/pictures")
transformers.ViTImageProcessor(size=32).save_pretrained("models/pictures")

pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *"abcdefghijklmnopqrstuvwxyz"]
rules = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in pieces], 3))
rules.normalizer = tokenizers.normalizers.Lowercase()
rules.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
rules.add_special_tokens(pieces[:4])
tokenizer = transformers.MBart50TokenizerFast(
    tokenizer_object=rules, src_lang="en_XX", tgt_lang="de_DE"
)
tokenizer.save_pretrained("models/translator")
layers = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
config = transformers.MBartConfig(len(tokenizer), d_model=16, init_std=0.4, **layers)
transformers.MBartForConditionalGeneration(config).save_pretrained("models/translator")

config = transformers.BertConfig(20, initializer_range=0.4, **SIZES)
transformers.BertModel(config).save_pretrained("models/sentences")
Path("vocab.txt").write_text(
    "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "well", ",", "so", ".", "?"])
)
tokenizer = transformers.BertTokenizerFast("vocab.txt", clean_up_tokenization_spaces=True)
tokenizer.save_pretrained("models/sentences")
# As the releases that had no such setting saved it.
stated = Path("models/sentences/tokenizer_config.json")
stated.write_text(stated.read_text().replace('"clean_up_tokenization_spaces": true,', ""))
Path("models/sentences/modules.json").write_text(json.dumps([{"path": ""}, {"path": "2_Dense"}]))
Path("models/sentences/2_Dense").mkdir()
Path("models/sentences/2_Dense/config.json").write_text('{"in_features": 8, "out_features": 2}')
save_file({"linear.weight": torch.ones(2, 8)}, "models/sentences/2_Dense/model.safetensors")
