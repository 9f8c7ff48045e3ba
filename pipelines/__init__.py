"""Dagster definitions and the `sedd` command. The work itself is in `sedd_ops`."""

import atexit
import gc

# Importing torch and Dagster sets off hundreds of full collections, and exiting some more.
# Together they would take a quarter of a short command's time.
gc.set_threshold(100_000, 50, 50)
atexit.register(gc.freeze)
