"""Trains the weights in trained_recurrent.npz, on scikit-learn's digits read four pixels at a time. Needs PyTorch."""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits

STEPS, UNITS, TRAINING = 16, 32, 1200

torch.manual_seed(0)
torch.set_num_threads(1)
digits, stored = load_digits(), {}
order = np.random.default_rng(0).permutation(len(digits.target))[:TRAINING]
x, y = torch.tensor(digits.data[order] / 16).float().reshape(TRAINING, STEPS, -1), torch.tensor(digits.target[order])
for name in ("GRU", "LSTM"):
    layer, head = getattr(torch.nn, name)(x.shape[2], UNITS, batch_first=True), torch.nn.Linear(UNITS, 10)
    parameters = [*layer.parameters(), *head.parameters()]
    optimizer = torch.optim.Adam(parameters, 0.02)
    for batch in (each for _ in range(30) for each in torch.randperm(TRAINING).split(100)):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(head(layer(x[batch])[0][:, -1]), y[batch]).backward()
        optimizer.step()
    stored |= {f"{name}{at}": each.detach().half().numpy() for at, each in enumerate(parameters)}
np.savez_compressed(Path(__file__).with_name("trained_recurrent.npz"), **stored)
