"""Which cells can be in an island: the search that answers `NarrowCells`."""
