"""From a parsed `tokenizer.json` to a spec. Its stored truncation and padding are never applied."""

from textembed.errors import VocabularyError
from textembed.spec import Spec
from textembed.vocab.fields import Fields
from textembed.vocab.tokenizer_json.added_tokens import read_added_tokens
from textembed.vocab.tokenizer_json.components import DECODERS, NORMALIZERS, PRE_TOKENIZERS
from textembed.vocab.tokenizer_json.models import read_model
from textembed.vocab.tokenizer_json.schema2 import reassemble
from textembed.vocab.tokenizer_json.templates import read_template


def from_json(root: Fields) -> Spec:
    version = root.choice("version", ("1.0", "2.0"), "1.0")
    pre_tokenizers = PRE_TOKENIZERS.read(root)
    model = read_model(root.child("model"))
    spec = Spec(
        model,
        added_tokens=read_added_tokens(root, model),
        normalizers=NORMALIZERS.read(root),
        pre_tokenizers=reassemble(root, pre_tokenizers) if version == "2.0" else pre_tokenizers,
        template=read_template(root),
        decoders=DECODERS.read(root),
    )
    _check_markers(spec)
    return spec


def _check_markers(spec: Spec) -> None:
    markers = {item for item in spec.template.single + spec.template.pair if isinstance(item, int)}
    if others := markers - {token.id for token in spec.added_tokens}:
        for id in others.difference(spec.model.vocab.values()):
            raise VocabularyError(f"its template adds the ID {id}, which no token has")
