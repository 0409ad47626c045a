"""PPO with the library's own layers. Each is too large to keep from every release."""

from torch import nn

from . import _agents
from ._agents import DriftCase


class StockLambdaActivation(DriftCase):
    """Where policy_kwargs is lost, these weights still fit, so nothing stops the load."""

    name = "stock_ppo_lambda_activation"

    def build(self):
        return _agents.ppo(self.make_env(), policy_kwargs={"activation_fn": lambda: nn.ReLU()})


class StockLayersAskedFor(DriftCase):
    name = "stock_ppo_net_arch_none"

    def build(self):
        return _agents.ppo(self.make_env(), policy_kwargs={"net_arch": None})
