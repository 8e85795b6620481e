"""The vertex geometry: whole arrays of cells, cut layer by layer, for few inputs."""
