"""Regions as users see them: the atlas, one region, adjacency, and questions about one input."""
