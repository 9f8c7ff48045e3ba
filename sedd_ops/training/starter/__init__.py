"""The model that ships with the package, and how to rebuild it."""
