"""Manifests: reading, writing and checking them, and making them from public data sets."""
