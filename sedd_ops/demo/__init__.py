"""A sample workspace that needs no dataset download."""
