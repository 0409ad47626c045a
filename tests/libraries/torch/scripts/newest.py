"""Save what only a recent torch can: its newer types, and safetensors with and without shards."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

bits = torch.arange(256, dtype=torch.uint8)
floats = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
typed = {name: bits.clone().view(getattr(torch, f"float8_{name}")) for name in floats}
typed.update({f"u{n}": bits.clone().view(getattr(torch, f"uint{n}")) for n in (16, 32, 64)})
values = {n: (t.float() if n in floats else t).tolist() for n, t in typed.items()}
Path("values.json").write_text(json.dumps(values))

Path("newest/shards").mkdir(parents=True)
torch.save({**typed, "view": typed["u16"][3::2], "version": torch.__version__}, "newest/types.pt")
save_file(typed, "newest/typed.safetensors")
index = {name: f"{name}.safetensors" for name in ("e5m2", "u64")}
for name, shard in index.items():
    save_file({name: typed[name]}, f"newest/shards/{shard}")
Path("newest/shards/model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
