"""The alias template language, the sources of a prompt and their framing."""
