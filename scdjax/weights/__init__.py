"""Weights: the portable model file, pretrained downloads and PyTorch's names."""
