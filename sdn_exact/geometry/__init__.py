"""The two geometries that find regions and their contacts: by LP at every size, and by vertices for few inputs."""
