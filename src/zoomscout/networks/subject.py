"""Name a photo's one subject from the backbone's summary of the whole photo."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SHRINKAGE, FOLDS = 0.3, 5
SHARPNESSES = torch.logspace(-3, 0, 25)


class Subject(nn.Module):
    """A linear discriminant. On a few dozen photos a class it beats a head that takes steps."""

    weight: Tensor
    bias: Tensor

    def __init__(self, channels: int, classes: int):
        super().__init__()
        self.register_buffer("weight", torch.zeros(classes, channels))
        self.register_buffer("bias", torch.zeros(classes))

    def forward(self, features: Tensor) -> Tensor:
        """A logit a class, given the backbone's features."""
        with torch.autocast(features.device.type, enabled=False):
            return self.weight @ self.summary(features) + self.bias

    def summary(self, features: Tensor) -> Tensor:
        return features[0, 0, 0, -self.weight.shape[1] :].float()

    def fit(self, summaries: Tensor, classes: Tensor) -> None:
        """A row an object, with `classes` from 0. Held-out rows set how sure the logits are."""
        count, folds = len(self.bias), torch.arange(len(classes)) % FOLDS
        held_out = summaries.new_zeros(len(classes), count)
        for fold in folds.unique():
            known = folds != fold
            line = _discriminant(summaries[known], classes[known], count)
            held_out[~known] = functional.linear(summaries[~known], *line)
        losses = [functional.cross_entropy(held_out * each, classes) for each in SHARPNESSES]
        sharpness = SHARPNESSES[torch.stack(losses).argmin()]
        weight, bias = _discriminant(summaries, classes, count)
        self.weight.copy_(weight * sharpness)
        self.bias.copy_(bias * sharpness)


def _discriminant(rows: Tensor, classes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    middle = rows.sum(0) / max(len(rows), 1)
    centred, members = rows - middle, functional.one_hot(classes, count).to(rows)
    means = members.T @ centred / members.sum(0).clamp(min=1)[:, None]
    residue = centred - means[classes]
    spread = residue.T @ residue / max(len(rows), 1)
    spread = torch.lerp(spread, torch.diag(spread.diag() + 1e-3), SHRINKAGE)
    weight = torch.linalg.solve(spread, means.T).T
    return weight, -(weight * (means / 2 + middle)).sum(1)
