"""Teaching a scout: what it learns from, its training, and its calibration."""
