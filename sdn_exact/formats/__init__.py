"""Reading and writing networks, domains and tables."""
