"""Walking outwards from a point within its class, until its component is shown wide or is shut in."""
