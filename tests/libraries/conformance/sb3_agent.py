from stable_baselines3 import A2C

from crossload import SB3Case


class Agent(SB3Case):
    name = "sb3"
    env_id = "CartPole-v1"

    def build(self):
        return A2C("MlpPolicy", self.make_env(), policy_kwargs={"net_arch": [4]}).learn(10)

    def spoil_weights(self, model):
        model.policy.action_net.bias.data[0] += 1

    def spoil_discount(self, model):
        model.gamma = 0.5
