"""The bundled configs. The wheel ships this folder as `hallucinate_jax.configs`."""
