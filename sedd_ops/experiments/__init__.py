"""The paper's experiments, on any datasets."""
