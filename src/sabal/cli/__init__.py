"""The `sabal` command."""
