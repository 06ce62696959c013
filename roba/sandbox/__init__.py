"""From a policy to a command that the operating system confines."""
