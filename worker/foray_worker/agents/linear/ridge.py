"""Ridge regression with a block-diagonal design matrix, kept as running sums."""

import numpy as np

from foray.records import Floats, Integers


class Ridge:
    """Independent regressions of one size. Adding data costs the same however much came before."""

    def __init__(self, blocks: int, size: int, regularization: float) -> None:
        identity = np.tile(np.eye(size), (blocks, 1, 1))
        self.design = regularization * identity
        """Σ = λI + Σᵢ φᵢφᵢᵀ, as [blocks, size, size]."""
        self.moment = np.zeros((blocks, size))
        """Σᵢ φᵢyᵢ"""
        self.whitener = identity / np.sqrt(regularization)
        """W = L⁻¹, with Σ = LLᵀ. So φᵀΣ⁻¹φ = ‖Wφ‖², and Wᵀz ~ N(0, Σ⁻¹) for z ~ N(0, I)."""
        self.weights = np.zeros((blocks, size))
        """Σ⁻¹ Σᵢ φᵢyᵢ"""

    def add(self, blocks: Integers, features: Floats, targets: Floats) -> None:
        """Add [rows, size] features and [rows] targets, each row to its block."""
        np.add.at(self.design, blocks, features[:, :, None] * features[:, None, :])
        np.add.at(self.moment, blocks, features * targets[:, None])
        # Factoring the changed blocks afresh is one call for the whole episode, and unlike a chain
        # of Sherman–Morrison updates it gathers no rounding error.
        changed = np.array(list(set(blocks.tolist())))
        whitener = np.linalg.inv(np.linalg.cholesky(self.design[changed]))
        self.whitener[changed] = whitener
        self.weights[changed] = (whitener.mT @ (whitener @ self.moment[changed, :, None]))[..., 0]

    def log_det(self) -> float:
        """ln det Σ, over all blocks."""
        return float(-2 * np.log(self.whitener.diagonal(axis1=1, axis2=2)).sum())

    def tables(self, name: str) -> dict[str, Floats]:
        return {f"{name}/{table}": array for table, array in vars(self).items()}
