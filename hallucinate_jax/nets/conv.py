"""The one convolution entry point, which picks its lowering by platform and shape."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from hallucinate_jax.nets.resample import depth_to_space
from hallucinate_jax.nets.tiled_conv import Padding, tiled_conv

# [even or odd output cell, tap on the small map, tap on the upsampled map]
_TAPS_ON_SMALL_MAP = np.array(
    [[[1, 0, 0], [0, 1, 1], [0, 0, 0]], [[0, 0, 0], [1, 1, 0], [0, 0, 1]]]
)


def convolve(x: jax.Array, kernel: jax.Array, padding: Padding | None = None) -> jax.Array:
    """Correlates x [*space, B, Cin] with kernel [*taps, Cin, Cout], keeping its size.

    `padding` gives the zeros before and after each axis; by default the kernel is centred.

    >>> convolve(jnp.ones((3, 1, 1)), jnp.ones((3, 1, 1))).ravel().tolist()
    [2.0, 3.0, 2.0]
    """
    *taps, channels, _ = kernel.shape
    if x.ndim != kernel.ndim or x.shape[-1] != channels:
        raise ValueError(
            f"expected input [{len(taps)} spatial axes, batch, {channels}], received {x.shape}"
        )
    padding = padding or tuple(((size - 1) // 2, size // 2) for size in taps)
    if [sum(pad) + 1 for pad in padding] != taps:
        raise ValueError(f"padding {padding} does not keep the size under a {taps} kernel")
    return jax.lax.platform_dependent(
        x,
        kernel,
        cpu=lambda x, kernel: tiled_conv(x, kernel, padding, _winograd_axes(x, kernel)),
        default=functools.partial(accelerator_conv, padding=padding),
    )


def convolve_upsampled(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`convolve(upsample(x), kernel)` for three taps, without making the large input.

    Each position of a 2x2 output block is a convolution of x itself, with merged taps.
    """
    rank = x.ndim - 2
    merged = functools.reduce(np.kron, [_TAPS_ON_SMALL_MAP] * rank).astype(kernel.dtype)
    kernels = jnp.einsum("psk,kio->sipo", merged, kernel.reshape(-1, *kernel.shape[-2:]))
    return depth_to_space(convolve(x, kernels.reshape(*kernel.shape[:-1], -1)), 2)


def accelerator_conv(x: jax.Array, kernel: jax.Array, padding: Padding) -> jax.Array:
    """XLA's own convolution in bfloat16, for GPUs and TPUs."""
    space = range(x.ndim - 2)
    activations = (x.ndim - 2, x.ndim - 1, *space)
    weights = (x.ndim - 1, x.ndim - 2, *space)
    y = jax.lax.conv_general_dilated(
        x.astype(jnp.bfloat16),
        kernel.astype(jnp.bfloat16),
        window_strides=(1,) * len(space),
        padding=padding,
        dimension_numbers=jax.lax.ConvDimensionNumbers(activations, weights, activations),
    )
    return y.astype(x.dtype)


def _winograd_axes(x: jax.Array, kernel: jax.Array) -> int:
    """Winograd pays once there are enough channels and tiles to outweigh its transforms."""
    if kernel.ndim < 4 or kernel.shape[:2] != (3, 3) or x.shape[-1] < 8:
        return 0
    return 2 if min(x.shape[:2]) >= 4 and x.size // x.shape[-1] >= 256 else 0
