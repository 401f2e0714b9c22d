"""Backbones, pooling, heads, and the files that hold a trained model."""
