import torch
from lightning import LightningModule

from crossload import LightningCase


class Line(LightningModule):
    def __init__(self, rate=0.001):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(3, 2)

    def forward(self, rows):
        return self.layer(rows)

    def training_step(self, batch, batch_idx):
        return self(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=self.hparams.rate)


class Checkpoint(LightningCase):
    name = "lightning"

    def build(self):
        return self.fit(Line(0.07), torch.utils.data.DataLoader(torch.randn(2, 3)), max_epochs=2)

    def spoil_weight(self, training):
        """A user's file with no class has no module."""
        weights = training.module.state_dict() if training.module else None
        (weights or training.checkpoint["state_dict"])["layer.bias"][0] += 1

    def spoil_momentum(self, training):
        training.optimizers[0]["state"][0]["exp_avg"].zero_()

    def spoil_hyperparameter(self, training):
        given = training.module.hparams if training.module else None
        (given or training.checkpoint["hyper_parameters"])["rate"] = 0.001

    def spoil_loop(self, training):
        """Resumed training reads the file again."""
        saved = torch.load(training.path)
        saved["loops"]["fit_loop"]["epoch_progress"]["current"].update(processed=0, completed=0)
        torch.save(saved, training.path)
