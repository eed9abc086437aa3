"""Recipes and the training stages."""
