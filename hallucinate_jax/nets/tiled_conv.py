"""Convolution as gathers and matrix products, which XLA runs well on a CPU.

Each spatial axis is either *direct* (its kernel taps are folded into the channels) or
*Winograd* F(4, 3), where six multiplications give four outputs instead of twelve.

Shape legend: P Winograd points, B batch, T tiles per grid, D direct taps, C channels.
Space comes before the batch, so that cutting tiles copies whole [B, C] rows.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hallucinate_jax.nets import winograd
from hallucinate_jax.nets.rows import mix, take_rows

Padding = tuple[tuple[int, int], ...]

TILE = 4
_TO_POINTS, _KERNEL_TO_POINTS, _FROM_POINTS = winograd.transforms(TILE)
# XLA's CPU matmul slows down when the summed axis is much longer than this.
_ROWS_PER_PRODUCT = 256


class _Tiling(NamedTuple):
    """How a convolution cuts up space. A mirrored one correlates with the reversed kernel."""

    space: Sequence[int]
    padding: Padding
    winograd_axes: int
    mirrored: bool = False

    @property
    def sizes(self) -> list[int]:
        return [TILE if axis < self.winograd_axes else 1 for axis in range(len(self.space))]

    @property
    def counts(self) -> list[int]:
        return [math.ceil(n / size) for n, size in zip(self.space, self.sizes, strict=True)]

    @property
    def from_points(self) -> np.ndarray:
        return _FROM_POINTS[::-1] if self.mirrored else _FROM_POINTS

    def cells(self, padding: Padding) -> np.ndarray:
        """Flat index of the cells in and around each tile, -1 outside: [window, T]."""
        rank = len(self.space)
        windows = [size + sum(pad) for size, pad in zip(self.sizes, padding, strict=True)]
        mesh = np.ix_(*map(range, windows + self.counts))
        at = [mesh[a] - padding[a][0] + mesh[rank + a] * self.sizes[a] for a in range(rank)]
        inside = math.prod((0 <= at[a]) & (at[a] < self.space[a]) for a in range(rank))
        index = np.where(inside, np.ravel_multi_index(at, self.space, mode="clip"), -1)
        return index.reshape(math.prod(windows), -1)

    @property
    def tiles(self) -> np.ndarray:
        return self.cells(((0, 0),) * len(self.space))

    @property
    def windows(self) -> np.ndarray:
        if self.mirrored:
            return self.cells(tuple((after, before) for before, after in self.padding))[::-1]
        return self.cells(self.padding)

    def transform(self, matrix: np.ndarray, x: jax.Array) -> jax.Array:
        """Applies matrix along every Winograd axis; they are merged in x's first axis."""
        if not self.winograd_axes:
            return x
        merged = functools.reduce(np.kron, [matrix] * self.winograd_axes).astype(x.dtype)
        return mix(merged, x)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def tiled_conv(x: jax.Array, kernel: jax.Array, padding: Padding, winograd_axes: int) -> jax.Array:
    """Size-preserving correlation of x [*space, B, Cin] with kernel [*taps, Cin, Cout].

    The first `winograd_axes` spatial axes use Winograd and need three taps.
    """
    tiling = _Tiling(x.shape[:-2], padding, winograd_axes)
    return _apply_kernel(_windows(x, tiling), kernel, tiling)


def _forward(
    x: jax.Array, kernel: jax.Array, padding: Padding, winograd_axes: int
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    return tiled_conv(x, kernel, padding, winograd_axes), (x, kernel)


def _backward(
    padding: Padding, winograd_axes: int, saved: tuple[jax.Array, jax.Array], dy: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """dx is the mirrored correlation of dy, and the same windows of dy give dkernel."""
    x, kernel = saved
    tiling = _Tiling(x.shape[:-2], padding, winograd_axes, mirrored=True)
    windows = _windows(dy, tiling)
    dx = _apply_kernel(windows, kernel.mT, tiling)
    if not winograd_axes and 4 * x.shape[-1] <= dy.shape[-1]:
        # A first layer's dx is never computed, and its x is far cheaper to unfold than dy.
        unfolded = _windows(x, tiling._replace(mirrored=False)).reshape(*x.shape[:-1], -1)
        dkernel = _kernel_gradient(unfolded, dy.reshape(1, -1, dy.shape[-1]), tiling)
    else:
        dkernel = _kernel_gradient(x, windows, tiling)
        rows = np.arange(math.prod(kernel.shape[:-1])).reshape(*dkernel.shape[:2], -1)
        if rows.shape[-1] > 1:
            dkernel = take_rows(dkernel, dy.shape[-1], rows.mT)
    return dx, dkernel.reshape(kernel.shape)


tiled_conv.defvjp(_forward, _backward)


def _windows(x: jax.Array, tiling: _Tiling) -> jax.Array:
    """The input window of each tile, transformed: [P, T * B, D * C]."""
    batch, channels = x.shape[-2:]
    index = tiling.windows
    index = index.reshape((TILE + 2) ** tiling.winograd_axes, -1, index.shape[-1])
    points, taps, _ = index.shape
    if taps == 1:
        rows = take_rows(x, batch * channels, index)
    else:
        by_grid = index.mT[:, :, None] * batch + jnp.arange(batch)[None, None, :, None]
        rows = take_rows(x, channels, by_grid)
    return tiling.transform(_TO_POINTS, rows.reshape(points, -1, taps * channels))


def _apply_kernel(windows: jax.Array, kernel: jax.Array, tiling: _Tiling) -> jax.Array:
    """Multiplies windows by the kernel and lays the tiles out as [*space, B, Cout]."""
    channels = kernel.shape[-1]
    weights = tiling.transform(_KERNEL_TO_POINTS, kernel.reshape(-1, windows.shape[-1], channels))
    y = tiling.transform(tiling.from_points, windows @ weights)
    if tiling.winograd_axes:
        cells = tiling.tiles.ravel()
        y = take_rows(y, y.size // len(cells), np.argsort(cells)[np.sum(cells < 0) :])
    return y.reshape(*tiling.space, -1, channels)


def _kernel_gradient(dy: jax.Array, windows: jax.Array, tiling: _Tiling) -> jax.Array:
    """The transpose of `_apply_kernel` in its kernel: [Winograd taps, Cout, D * Cin]."""
    batch, channels = dy.shape[-2:]
    points, rows, _ = windows.shape
    tiles = take_rows(dy, batch * channels, tiling.tiles) if tiling.winograd_axes else dy
    length = max(n for n in range(1, _ROWS_PER_PRODUCT + 1) if rows % n == 0)
    # Channels go before rows here, while the array is small: a matmul that has to
    # transpose its left operand takes a slower route.
    tiles = tiles.reshape(-1, rows // length, length, channels).mT
    tiles = tiling.transform(tiling.from_points.T, tiles)
    products = tiles @ windows.reshape(points, -1, length, windows.shape[-1])
    return tiling.transform(_KERNEL_TO_POINTS.T, products.sum(1))
