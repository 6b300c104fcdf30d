"""The one entry point: `python -m pipeline` is the `prowess` command."""

from pipeline.cli.main import main

main()
