"""What the subcommands of `sabal` do. No torch."""
