"""Files to grids and back. Nothing here imports JAX."""
