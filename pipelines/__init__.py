"""Dagster definitions and the `sedd` command. The work itself is in `sedd_ops`."""
