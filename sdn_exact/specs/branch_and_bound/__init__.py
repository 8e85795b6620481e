"""Branch and bound over circuits. Nothing here is trusted: every answer comes with evidence."""
