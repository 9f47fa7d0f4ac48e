"""From the contents of a vocabulary's files to a spec. The content tells the format; the file's name plays no part."""

import gc
import re
from collections.abc import Mapping, Sequence

from textembed.errors import InputError, UsageError, VocabularyError, option
from textembed.spec import Spec
from textembed.support.files import decode_text
from textembed.vocab import sentencepiece_models, tekken, tiktoken_files, token_lists
from textembed.vocab.config.applying import configure, configure_sentencepiece, configure_tokenizer_json
from textembed.vocab.config.reading import ModelConfig, Settings
from textembed.vocab.fields import Fields, parse_json
from textembed.vocab.tokenizer_json import from_json
from textembed.vocab.tokenizer_json.settings import read_settings

_IMPOSTORS = {
    "version https://git-lfs": "it is only Git LFS's pointer to the file; run `git lfs pull`",
    "<!doctype html": "it is a web page; download the raw file",
    "```": "it opens with a Markdown fence; delete the lines around its JSON",
    "// ": "it opens with a comment, which JSON does not allow",
    "<html": "it is a web page; download the raw file",
}
# How safetensors, .npy, word2vec and GloVe files open.
_MODEL_FILE = re.compile(
    rb'(?s).{4}\0{4}{"|\x93NUMPY|(\xef\xbb\xbf)?\d+ \d+\r?\n\S+ (?!\d+\s*\n)|\S++([ \t]-?\d[-+.\deE]*+){2}\s'
)


def read_spec(
    contents: Sequence[bytes], name: str, *, pattern: str | None = None, settings: Mapping[str, bytes] | None = None
) -> Spec:
    """Read the files that `locate` found: the vocabulary, then any merges.txt. `settings` has the others by name.

    After a rank file may come the name of its variant, such as o200k_harmony.
    `pattern` says how a tiktoken file splits text.
    """
    # A large file makes a million objects and no cycle; collecting meanwhile would take as long as reading.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _read(contents[0], [_text(data) for data in contents[1:]], ModelConfig(settings or {}), pattern)
    except VocabularyError as error:
        raise VocabularyError(f"cannot use the vocabulary {name}: {error}") from None
    finally:
        if was_collecting:
            gc.enable()


def _read(data: bytes, companions: list[str], config: ModelConfig, pattern: str | None) -> Spec:
    if _MODEL_FILE.match(data[:4096]):
        raise VocabularyError(
            f"it holds vectors, so it is a model, for {option('model')} or Model.load; "
            f"{option('Model.load(FILE).save(DIR)')} makes a folder that {option('Tokenizer.load')} takes"
        )
    text = None if sentencepiece_models.is_sentencepiece(data) else _text(data)
    if text is not None and tiktoken_files.is_rank_file(text):
        return configure(tiktoken_files.from_ranks(text, pattern, *companions[:1]), config, keeps_ids=True)
    if text is None:
        spec = configure_sentencepiece(sentencepiece_models.from_sentencepiece(data), config)
    else:
        spec = _read_text(text, companions, config)
    if pattern is not None:
        raise UsageError(
            f"{option('pattern')} is only for tiktoken rank files; this vocabulary says itself how text is split"
        )
    return spec


def _read_text(text: str, merges: list[str], config: ModelConfig) -> Spec:
    start = text[:4096].lstrip().lower()
    if not start:
        raise VocabularyError("it is empty")
    for opening, explanation in _IMPOSTORS.items():
        if start.startswith(opening):
            raise VocabularyError(explanation)
    if not start.startswith("{"):
        return configure(token_lists.from_wordpiece_list(text, config), config)
    root = parse_json(text)
    if isinstance(root.get("model"), dict) or isinstance(root.get("added_tokens"), list):
        return configure_tokenizer_json(from_json(Fields(root)), config, Settings(read_settings(Fields(root))))
    if tekken.is_tekken(root):
        spec = tekken.from_tekken(Fields(root))
        return configure_tokenizer_json(spec, config, Settings(dict(spec.roles)))
    if merges:
        return configure(token_lists.from_vocab_and_merges(root, merges[0], config), config)
    if set(map(type, root.values())) == {int}:
        raise VocabularyError(
            f"it maps tokens to IDs, and has no merges.txt beside it; {token_lists.from_list_remedy()}"
        )
    raise VocabularyError('it is JSON, but it has no "model" as a tokenizer.json does')


def _text(data: bytes) -> str:
    try:
        return decode_text(data, "")
    except InputError:
        raise VocabularyError(
            "it is neither a SentencePiece model nor UTF-8 text; save text as UTF-8, and unpack a compressed file"
        ) from None
