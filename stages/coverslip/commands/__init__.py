"""The `coverslip` command, one module a subcommand."""
