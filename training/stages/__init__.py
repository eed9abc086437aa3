"""The stages that a recipe can name, one a module. Each returns its validation figures."""
