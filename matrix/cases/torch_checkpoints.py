"""The ways that people save with torch itself."""

import torch
from torch import nn

from crossload import TorchCase


def network():
    return nn.Sequential(
        nn.Linear(4, 6), nn.BatchNorm1d(6, momentum=0.3), nn.ELU(0.7), nn.Linear(6, 4)
    )


def train(module, optimizer, steps=3):
    module.train()
    for _ in range(steps):
        batch = torch.randn(8, 4)
        optimizer.zero_grad()
        (module(batch) - batch.flip(1)).pow(2).mean().backward()
        optimizer.step()


class ModuleCase(TorchCase):
    def make(self):
        return network()

    def build(self):
        module = self.make()
        self.resume(module)
        return module

    def inputs(self, model):
        return torch.randn(5, 4)

    def outputs(self, model, inputs):
        return {"forward": model.eval()(inputs)}

    def resume(self, model):
        train(model, torch.optim.SGD(model.parameters(), lr=0.07))


class WholeModule(ModuleCase):
    name = "torch_module"


class TrustedWholeModule(ModuleCase):
    name = "torch_module_trusted"

    def load(self, path):
        has_option = tuple(map(int, torch.__version__.split(".")[:2])) >= (1, 13)
        return torch.load(str(path), **({"weights_only": False} if has_option else {}))


class StateDict(ModuleCase):
    name = "torch_state_dict"

    def save(self, model, path):
        super().save(model.state_dict(), path)

    def load(self, path):
        module = self.make()
        module.load_state_dict(super().load(path))
        return module


class Checkpoint(ModuleCase):
    name = "torch_optimizer_scheduler"

    def build(self):
        module = network()
        adam = torch.optim.Adam(module.parameters(), 0.02, (0.8, 0.95), 1e-6, 0.01, amsgrad=True)
        steps = torch.optim.lr_scheduler.StepLR(adam, step_size=2, gamma=0.6)
        model = {"module": module, "optimizer": adam, "scheduler": steps}
        self.resume(model)
        return model

    def save(self, model, path):
        super().save({name: part.state_dict() for name, part in model.items()}, path)

    def load(self, path):
        module = network()
        adam = torch.optim.Adam(module.parameters())
        steps = torch.optim.lr_scheduler.StepLR(adam, step_size=100)
        model = {"module": module, "optimizer": adam, "scheduler": steps}
        for name, state in super().load(path).items():
            model[name].load_state_dict(state)
        return model

    def outputs(self, model, inputs):
        return super().outputs(model["module"], inputs)

    def resume(self, model):
        for _ in range(3):
            train(model["module"], model["optimizer"], steps=1)
            model["scheduler"].step()


class TensorsCase(TorchCase):
    def weights(self):
        module = network()
        train(module, torch.optim.SGD(module.parameters(), lr=0.07))
        return module[0].weight.detach()


class Bfloat16(TensorsCase):
    name = "torch_bfloat16"

    def build(self):
        edges = torch.tensor([float("nan"), float("inf"), -0.0, 1e-40])
        return {"weight": self.weights().bfloat16(), "edges": edges.bfloat16()}


class Tied(TensorsCase):
    name = "torch_tied"

    def build(self):
        weight = self.weights()
        return {"encoder": weight, "decoder": weight, "copy": weight.clone()}


class NonContiguous(TensorsCase):
    name = "torch_non_contiguous"

    def build(self):
        weight = self.weights()
        return {"turned": weight.t(), "sliced": weight[1::2, 1:], "spread": weight[0].expand(3, 4)}

    def fields(self, model):
        return {f"{name}.stride": tensor.stride() for name, tensor in model.items()}
