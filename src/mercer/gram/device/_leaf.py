"""One formula between two sets of samples on a device."""

from importlib import import_module
from typing import Any

from mercer._tiles.bound import BoundFormula
from mercer._tiles.formula import DOT
from mercer.gram.device._place import Device, Tensor


class Leaf:
    """Called with the indices of centres and of rows, it returns their block."""

    def __init__(self, device: Device, mine: BoundFormula, theirs: BoundFormula, real: Any) -> None:
        self.torch, self.metric, self.formula, self.width = device.torch, mine.metric, mine.formula, mine.operand.width
        self.mine, self.theirs = device.samples(mine.operand, real), device.samples(theirs.operand, real)
        self.dense = self.mine.starts is self.theirs.starts is None and self.width == theirs.operand.width
        self.fused = device.fuses and self.dense

    def __call__(self, centres: Tensor, rows: Tensor) -> Tensor:
        if self.fused:
            return self.sweep(centres, rows)
        if self.dense:
            U, V = self.mine.values[centres, : self.width], self.theirs.values[rows, : self.width]
        else:
            U, V = self._spread(centres, rows)
        if self.metric.product:
            t = self.mine.offsets[centres, None] + self.theirs.offsets[rows]
            t.addmm_(U, V.T, alpha=1 if self.metric is DOT else -1)
        else:
            t = U.new_zeros((len(U), len(V)))
            for u, v in zip(U.T, V.T, strict=True):
                t = self.metric.add(t, u[:, None], v)
            t *= self.metric.factor
        return self.formula.profile(t, self.formula.shape)

    def sweep(self, centres: Tensor, rows: Tensor, weights: Tensor = None) -> Tensor:
        return import_module("mercer.gram.device._fused").sweep(self, centres, rows, weights)

    def _spread(self, centres: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Both sides' sparse samples as dense tiles, over only the features that they use."""
        torch, entries = self.torch, (self.mine.entries(centres), self.theirs.entries(rows))
        used = torch.unique(torch.cat([features for _, features, _ in entries]))
        U, V = (
            values.new_zeros((len(chosen), len(used))).index_put_((lines, torch.searchsorted(used, features)), values)
            for chosen, (lines, features, values) in zip((centres, rows), entries, strict=True)
        )
        return U, V
