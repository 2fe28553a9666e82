"""Flax NNX modules, one network a file."""
