"""Folders, archives and URLs: which files they hold, and their bytes."""
