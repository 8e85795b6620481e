"""Each record's nearest input of another class: cheap bounds for whole batches, and then an exact search."""
