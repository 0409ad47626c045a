import torch
from safetensors.torch import save_file

from crossload import Case
from crossload.libraries.safetensors.user_files import Weights, load_file


class File(Case):
    name = "safetensors"
    suffix = ".safetensors"

    def build(self):
        return Weights({"bias": torch.ones(2).bfloat16(), "weight": torch.eye(2)}, {"epoch": "4"})

    def save(self, model, path):
        save_file(model.tensors, str(path), model.metadata)

    def load(self, path):
        return load_file(path)

    def parameters(self, model):
        return dict(sorted(model.tensors.items()))

    def fields(self, model):
        return model.metadata

    def spoil_weight(self, model):
        model.tensors["bias"] = model.tensors["bias"] + 1

    def spoil_type(self, model):
        model.tensors["bias"] = model.tensors["bias"].view(torch.int16)

    def spoil_metadata(self, model):
        model.metadata["epoch"] = "5"
