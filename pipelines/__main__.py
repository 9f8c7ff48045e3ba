"""`python -m pipelines` is the `sedd` command."""

from pipelines.cli.main import main

main()
