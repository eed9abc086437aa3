"""Saving a checkpoint with its processor, its code and its terms."""
