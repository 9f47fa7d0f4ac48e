"""What a chat template may use for one conversation. Published templates stay far below all of it."""

from textembed.errors import UsageError

# Of processor time.
SECONDS = 5
LONGEST_TEMPLATE = 1 << 18
MOST_VARIABLES = 500
# Levels of lists and dicts in a conversation.
DEEPEST = 100
LARGEST_NUMBER_BITS = 1 << 14


def largest_value(given: int) -> int:
    """Characters in the output, or in any one value, for a conversation of `given` characters."""
    return 4_000_000 + 16 * given


def allowance(given: int, messages: int) -> int:
    """Characters in all the values that are made. Some templates copy all that they have so far for each message."""
    return 50_000_000 + (64 + 4 * messages) * given


class LimitError(UsageError):
    """This is the template's fault, not the record's, so it is never skipped."""

    def __str__(self) -> str:
        return f"the chat template {self.args[0]}"
