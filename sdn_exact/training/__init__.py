"""Training: labelled data from files, arrays or generators, and `train`. Only the loop itself needs torch."""
