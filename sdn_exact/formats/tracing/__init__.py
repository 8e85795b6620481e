"""Run a model on exact affine forms instead of numbers, and collect its layers. Every importer is built on this."""
