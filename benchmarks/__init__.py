"""Timings beside their baselines. Run them with `make bench` on a quiet machine."""
