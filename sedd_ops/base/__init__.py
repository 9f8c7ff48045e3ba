"""Errors, files, hashing, names and progress. Nothing here knows of frames."""
