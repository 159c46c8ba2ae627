"""The bundled sweeps. Each file's `get_sweep` gives seeds and named trials."""
