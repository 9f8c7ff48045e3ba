"""The Yardstick, its frozen file, typed results and the loss."""
