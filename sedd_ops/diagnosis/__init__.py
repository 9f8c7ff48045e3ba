"""Which camera-side change would bring a dataset closer to real."""
