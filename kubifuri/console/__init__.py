"""Where the web console is opened: on the local stack, or through a proxy to another."""
