"""What a chat template may use for one conversation. Published templates stay far below all of it."""

import resource
import sys

from textembed.errors import UsageError

# Of processor time.
SECONDS = 5
LONGEST_TEMPLATE = 1 << 18
MOST_VARIABLES = 500
# Levels of lists and dicts in a conversation.
DEEPEST = 100
LARGEST_NUMBER_BITS = 1 << 14
# So many characters cannot take much more than `MEMORY` bytes. A long conversation may need more, most of which is soon
# freed, so from there on it is the growth of the process that is limited.
UNWATCHED, MEMORY = 50_000_000, 500_000_000


def largest_value(given: int) -> int:
    """Characters in the output, or in any one value, for a conversation of `given` characters."""
    return 4_000_000 + 16 * given


def allowance(given: int, messages: int) -> int:
    """Characters in all the values that are made. Some templates copy all that they have so far for each message."""
    return UNWATCHED + (64 + 4 * messages) * given


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class LimitError(UsageError):
    """This is the template's fault, not the record's, so it is never skipped."""

    def __str__(self) -> str:
        return f"the chat template {self.args[0]}"
