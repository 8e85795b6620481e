"""The LP geometry: a compiled search through pattern prefixes, for any number of inputs."""
