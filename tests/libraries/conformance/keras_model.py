import keras
import numpy as np

from crossload import KerasCase


class Recurrent(KerasCase):
    name = "keras"

    def build(self):
        layers = [keras.layers.GRU(3), keras.layers.Dropout(0.2), keras.layers.Dense(2)]
        model = keras.Sequential([keras.Input((4, 2)), *layers])
        model.compile("adam", "mse")
        model.train_on_batch(np.random.rand(4, 4, 2), np.random.rand(4, 2))
        return model

    def spoil_weight(self, model):
        model.layers[2].bias.assign([1.0, 0.0])

    def spoil_rate(self, model):
        model.layers[1].rate = 0.3
