"""Train the module of `nets.py` in the current folder, and save checkpoints to `runs`."""

import sys
from argparse import Namespace

import pytorch_lightning as lightning
import torch

sys.path.insert(0, ".")
from nets import Net


def train(name, **arguments):
    saving = lightning.callbacks.ModelCheckpoint("runs", name)
    trainer = lightning.Trainer(logger=False, callbacks=[saving], max_epochs=3)
    data = torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=4)
    trainer.fit(Net(width=6, **arguments), data)
    return trainer


train("last").save_checkpoint("runs/weights.ckpt", weights_only=True)
train("namespace", extra=Namespace(seed=3))
