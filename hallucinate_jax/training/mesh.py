"""One data-parallel mesh: every device holds the whole state and its rows of each batch."""

from typing import NamedTuple

import jax
from jax.sharding import AxisType, NamedSharding, PartitionSpec


class Shardings(NamedTuple):
    """For the state, and for arrays [steps, batch, ...]."""

    replicated: NamedSharding
    batches: NamedSharding


def data_parallel(batch_size: int) -> Shardings:
    """Shardings over as many of the devices as divide the batch evenly."""
    count = max(n for n in range(1, jax.device_count() + 1) if batch_size % n == 0)
    mesh = jax.make_mesh((count,), ("data",), (AxisType.Auto,), devices=jax.devices()[:count])
    return Shardings(
        NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec(None, "data"))
    )
