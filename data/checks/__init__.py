"""Checks of a manifest, its images and its reports."""
