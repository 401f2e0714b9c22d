"""Adapters and runtimes: crops in, Detections out."""
