"""How the checker says no."""


class Rejected(Exception):
    """A proof does not establish its claim. The message names the step that failed."""
