"""Questions about a whole domain. `encoding` turns each into circuits, and `branch_and_bound` searches those."""
