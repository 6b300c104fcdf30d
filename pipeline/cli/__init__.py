"""The `prowess` command, one module a subcommand."""
