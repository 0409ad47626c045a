"""Checkpoints of a Trainer, with the hyperparameters and callbacks that people give it."""

from argparse import Namespace
from pathlib import Path

import pytorch_lightning as lightning
import torch
from torch import nn

from crossload import LightningCase


class Regression(lightning.LightningModule):
    def __init__(self, width=2, slope=1.0, rate=0.001, extra=None):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(
            nn.Linear(4, width), nn.BatchNorm1d(width), nn.ELU(slope), nn.Linear(width, 4)
        )

    def forward(self, rows):
        return self.layers(rows)

    def training_step(self, batch, batch_idx):
        loss = (self(batch) - batch.flip(1)).pow(2).mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), lr=self.hparams.rate, betas=(0.8, 0.95))
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.7)]


def batches():
    return torch.utils.data.DataLoader(torch.randn(24, 4), batch_size=8)


class Checkpoint(LightningCase):
    name = "lightning_checkpoint"
    requires = ["pytorch-lightning", "numpy"]
    extra = None

    def build(self):
        module = Regression(width=6, slope=0.7, rate=0.02, extra=self.extra)
        stopping = lightning.callbacks.EarlyStopping("loss", patience=5)
        return self.fit(module, batches(), max_epochs=3, callbacks=[stopping])


class NamespaceAndPath(Checkpoint):
    name = "lightning_namespace"
    extra = Namespace(data=Path("data/train"), seed=3)
