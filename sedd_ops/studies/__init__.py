"""Validation of the measure, and the experiments of the paper."""
