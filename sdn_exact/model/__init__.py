"""What a network and a domain mean. Nothing here solves or searches."""
