"""Recipes, losses and the loop that train a style model."""
