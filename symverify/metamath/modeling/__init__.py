"""The neural modules, and the state of a chain as they see it."""
