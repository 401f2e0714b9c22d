"""Class-agnostic regions for Fast R-CNN: AZ-Net, and the baselines."""
