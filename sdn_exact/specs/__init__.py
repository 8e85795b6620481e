"""Global specifications. `meaning` says what they claim, and `engine` decides them."""
