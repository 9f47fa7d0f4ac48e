"""Writing a vocabulary in another format, with the same IDs or not at all."""

from pathlib import Path
from typing import Literal, NamedTuple

from textembed.errors import UsageError, VocabularyError
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.outputs import atomic_write, check_file
from textembed.vocab.config.writing import check_pretrained, write_pretrained
from textembed.vocab.locate import locate
from textembed.vocab.reading import read_spec
from textembed.vocab.tiktoken_files import to_ranks
from textembed.vocab.tokenizer_json import to_json


class Conversion(NamedTuple):
    """What was written. A rank file cannot hold `pattern` and `special_tokens`, so its reader must be given them."""

    path: Path
    tokens: int
    pattern: str | None
    special_tokens: dict[str, int]


@tracked
def convert_vocabulary(
    source: StrPath,
    path: StrPath,
    *,
    to: Literal["tokenizer-json", "transformers", "tiktoken"],
    pattern: str | None = None,
    force: bool = False,
) -> Conversion:
    """Write any vocabulary that `Tokenizer.load` takes to `path`, which for transformers is a folder.

    Raises VocabularyError, and writes nothing, if the new file would give other IDs for any text.
    """
    if to not in ("tokenizer-json", "transformers", "tiktoken"):
        raise UsageError(f"a vocabulary converts to tokenizer-json, transformers or tiktoken, not to {to!r}")
    (check_pretrained if to == "transformers" else check_file)(path, force=force)
    found = locate(source)
    spec = read_spec(found.read(), found.name, pattern=pattern, settings=found.read_settings())
    added = {token.content: token.id for token in spec.added_tokens}
    conversion = Conversion(Path(path), len(spec.model.vocab.keys() | added), None, {})
    if to == "transformers":
        write_pretrained(spec, path, force=force)
        return conversion
    if to == "tokenizer-json":
        text = to_json(spec)
    else:
        try:
            text, pattern = to_ranks(spec)
        except VocabularyError as error:
            raise VocabularyError(f"as a tiktoken file, {found.name} would give other IDs: {error}") from None
        conversion = Conversion(Path(path), text.count("\n"), pattern, added)
    with atomic_write(path, force=force) as file:
        file.write(text.encode())
    return conversion
