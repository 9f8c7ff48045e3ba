"""Scoring locations at once: no workspace, no Dagster and no training."""
