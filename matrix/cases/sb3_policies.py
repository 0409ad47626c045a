"""Other observations and other ways to explore."""

from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from crossload import SB3Case, SkipCase

from . import _agents
from ._agents import DriftCase, SmoothDriftCase
from ._tasks import DictDrift, PictureDrift


class TinyCnn(BaseFeaturesExtractor):
    """The stock network has 75,000 weights at its smallest: too many for a golden model."""

    def __init__(self, observation_space, channels):
        super().__init__(observation_space, features_dim=channels * 4)
        self.cnn = nn.Sequential(nn.Conv2d(1, channels, 3, stride=3), nn.ELU(), nn.Flatten())

    def forward(self, observations):
        return self.cnn(observations)


class Cnn(SB3Case):
    name = "ppo_cnn"

    def make_env(self):
        return PictureDrift()

    def build(self):
        policy = _agents.two_headed(
            features_extractor_class=TinyCnn, features_extractor_kwargs={"channels": 2}
        )
        return _agents.ppo(self.make_env(), "CnnPolicy", policy_kwargs=policy)


class DictObservations(SB3Case):
    name = "ppo_dict"
    requires = ["stable-baselines3>=1.1"]

    def make_env(self):
        return DictDrift()

    def build(self):
        return _agents.ppo(self.make_env(), "MultiInputPolicy")


class StateDependentExploration(SmoothDriftCase):
    name = "ppo_gsde"

    def build(self):
        policy = _agents.two_headed(log_std_init=-1.5, use_expln=True)
        return _agents.ppo(self.make_env(), use_sde=True, sde_sample_freq=3, policy_kwargs=policy)


class SharedLayers(DriftCase):
    """Until 1.8, the plain numbers in `net_arch` were layers that both heads share."""

    name = "ppo_shared_layers"

    def build(self):
        return _agents.ppo(self.make_env(), policy_kwargs=_agents.one_layer(net_arch=[5, 4]))


class SharedThenOwnLayers(DriftCase):
    name = "ppo_shared_then_own_layers"
    load_with_custom_objects = load_with_parameters = None  # both would build one in the reader

    def build(self):
        if _agents.RELEASE >= (1, 8):
            raise SkipCase("since 1.8, net_arch cannot have both shared layers and heads")
        layers = [5, {"pi": [4], "vf": [3]}]
        return _agents.ppo(self.make_env(), policy_kwargs=_agents.one_layer(net_arch=layers))
