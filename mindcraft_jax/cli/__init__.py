"""The `mindcraft` command. Each module without a leading underscore is one subcommand."""
