"""What held-out patients say of a model: its calibration, its thresholds, and which attributes it gets right."""
