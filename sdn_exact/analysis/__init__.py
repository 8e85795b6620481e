"""From regions to a verdict: limiting balls, islands, protrusions and the report."""
