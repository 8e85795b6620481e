"""The LP geometry: a compiled search through the prefixes of keys, for any number of inputs."""
