"""The subcommands of `kubifuri`: arguments in, text out."""
