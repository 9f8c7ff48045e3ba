"""A folder with `sedd.toml`: its settings, tables, models and stages."""
