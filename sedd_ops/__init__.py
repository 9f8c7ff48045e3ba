"""Measure how far synthetic driving images are from real footage."""
