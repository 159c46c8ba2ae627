"""Training data: users' files, built-in worlds and simulated sensors. All of it is NumPy."""
