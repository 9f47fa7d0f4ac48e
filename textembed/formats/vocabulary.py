"""From the contents of a vocabulary's files to a spec."""

from collections.abc import Sequence

from textembed.errors import VocabularyError
from textembed.formats.fields import Fields, parse_json
from textembed.formats.tokenizer_json import from_json
from textembed.spec import Spec


def read_spec(contents: Sequence[bytes], name: str, *, pattern: str | None = None) -> Spec:
    """Read the files that `locate` found."""
    try:
        return from_json(Fields(parse_json(contents[0].decode("utf-8-sig"), parse_float=str.encode)))
    except VocabularyError as error:
        raise VocabularyError(f"Cannot use the vocabulary {name}: {error}.") from None
