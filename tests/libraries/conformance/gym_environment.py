from crossload import GymCase


class Environment(GymCase):
    name = "gym"

    def build(self):
        env = self.gym.make("Pendulum-v1").unwrapped
        env.reset(seed=5)
        return env

    def spoil_state(self, env):
        env.state[0] += 1

    def spoil_space(self, env):
        env.observation_space.high[0] = 7
