"""Flax modules and the fast convolution.

Networks take and return [batch, *space, channels]. Inside them, activations are
[*space, batch, channels], the layout in which a CPU convolves fastest.
"""
