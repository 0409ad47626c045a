"""Save tiny models to the folder `models`, some of them changed afterwards."""

import json
import shutil
from pathlib import Path

import torch
import transformers

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] the quick brown fox jump ##s over lazy dog cafe"
SIZES = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 12}

Path("vocab.txt").write_text("\n".join(WORDS.split()))
config = transformers.BertConfig(vocab_size=20, num_hidden_layers=1, initializer_range=0.4, **SIZES)
model = transformers.BertForSequenceClassification(config)
model.save_pretrained("models/intact")
transformers.BertTokenizerFast("vocab.txt").save_pretrained("models/intact")
Path("models/intact/README.md").write_text("A model card.")

# Its bias is zero, as a new one is: only the library's report shows that it was lost.
lacking = shutil.copytree("models/intact", "models/lacking")
state = {name: value for name, value in model.state_dict().items() if name != "classifier.bias"}
torch.save(state, f"{lacking}/pytorch_model.bin")

rules = Path(shutil.copytree("models/intact", "models/own_rules"), "tokenizer.json")
rules.write_text(
    json.dumps({**json.loads(rules.read_text()), "pre_tokenizer": {"type": "WhitespaceSplit"}})
)

remote = Path(shutil.copytree("models/intact", "models/remote"))
(remote / "own.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
own = {"architectures": ["Own"], "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Own"}}
stated = json.loads((remote / "config.json").read_text())
(remote / "config.json").write_text(json.dumps({**stated, **own, "model_type": "own"}))

model.half().save_pretrained("models/half")
