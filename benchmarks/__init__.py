"""Speed and accuracy measurements. `make bench` runs those of speed."""
