"""The exceptions. Each message is a line or two with the cause and the remedy."""


class TextembedError(Exception):
    """The base of every error that textembed raises on purpose."""


class UsageError(TextembedError, ValueError):
    """Options or arguments that are out of range or do not fit together."""


class InputError(TextembedError, ValueError):
    """Text, records or IDs that cannot be read or encoded."""


class VocabularyError(TextembedError, ValueError):
    """A vocabulary that is missing or damaged, or has a component that textembed lacks."""


class ModelError(TextembedError, ValueError):
    """A table or model that is missing or damaged, or does not fit its vocabulary."""


class OutputError(TextembedError):
    """A file that could not be written, or may not be replaced."""


def lone_surrogate(place: str, character: str, position: int) -> InputError:
    return InputError(
        f"{place} has a lone surrogate, U+{ord(character):04X}, at character {position}; "
        "it is half of a character or an undecoded byte, so decode the text's source with its right encoding"
    )
