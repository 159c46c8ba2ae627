"""The same networks and training steps in PyTorch, channels-last, as baselines."""
