"""The built-in sources and steps. Each class here that has a `name` is found by the registry."""
