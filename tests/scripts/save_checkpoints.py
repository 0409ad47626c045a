"""Write torch checkpoints whose tensors are easy to miss."""

import collections

import torch

weight = torch.arange(6.0)
large = torch.arange(250_000.0)
views = {str(n): large[n : n + 1] for n in range(50)}
torch.save(views, "views.pt")
torch.save(views, "views_old.pt", _use_new_zipfile_serialization=False)

module = torch.nn.LSTM(2, 2)
module.scale = weight
module.weight_ih_l0.mask = weight + 1
optimizer = torch.optim.Adam(module.parameters())
module(torch.ones(1, 2))[0].sum().backward()
optimizer.step()
hidden = {
    "module": module,
    "optimizer": optimizer.state_dict(),
    "default": collections.defaultdict(list, w=weight),
    "set": {weight + 2},
    "keyed": {weight + 3: 1},
    "storage": weight.clone().untyped_storage(),
    "sparse": torch.eye(2).to_sparse(),
    "float8": weight.to(torch.float8_e4m3fn),
    "conjugated": torch.tensor([1j]).conj(),
}
torch.save(hidden, "hidden.pt")

with open("two.pt", "wb") as file:
    for _ in range(2):
        torch.save({"w": weight}, file, _use_new_zipfile_serialization=False)

torch.serialization.set_crc32_options(False)
torch.save({"w": weight}, "no_crc.pt")
