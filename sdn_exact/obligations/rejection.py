"""How a proof is turned down."""


class Rejected(Exception):
    """A proof does not establish its claim. The message names the step that failed, and repeats no text of the file."""


def need(condition: object, failure: str) -> None:
    if not condition:
        raise Rejected(failure)
