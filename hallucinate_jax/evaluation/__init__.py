"""Metrics, score tables and pictures. Nothing here knows about models."""
