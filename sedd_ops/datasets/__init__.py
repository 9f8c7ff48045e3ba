"""Locations, layouts, decoding, night and splits: from files to a table of frames."""
