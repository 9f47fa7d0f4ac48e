"""Build a model's kernel from compiled tables. They are written by `model_tables`."""

from textembed.engine.models._model import Model
from textembed.engine.tables import Tables
from textembed.native._lexicon import Lexicon


def make_lexicon(tables: Tables) -> Lexicon:
    return Lexicon((tables.arrays["token_text"], tables.arrays["token_starts"], tables.arrays["token_slots"]))


def make_model(tables: Tables, *, allow_special: bool) -> Model:
    """A model for one thread. Only the kernels of its own kind are imported."""
    settings, arrays = tables.settings["model"], tables.arrays
    shared = make_lexicon(tables), arrays["token_flags"]
    options = {"allow_special": allow_special, **{name: settings[name] for name in ("unknown_id", "byte_fallback")}}
    if settings["kind"] == "WordLevel":
        return Model(*shared, **options)
    if settings["kind"] == "BPE":
        from textembed.engine.models._bpe import BytePairModel
        from textembed.engine.models._merger import Merger

        merger = Merger(arrays["merge_seeds"], arrays["merges"], allow_special=allow_special)
        options |= settings["options"]
        options |= {name: arrays[name] for name in ("whole", "folds", "byte_pairs") if name in arrays}
        return BytePairModel(*shared, merger=merger, **options)

    from textembed.engine.models._trie import Trie

    options["trie"] = Trie(arrays["trie"], settings["longest"])
    if settings["kind"] == "WordPiece":
        from textembed.engine.models._wordpiece import WordPieceModel

        return WordPieceModel(*shared, max_characters=settings["max_characters"], **options)

    from textembed.engine.models._unigram import UnigramModel

    options |= {name: settings[name] for name in ("unknown_score", "single_precision")}
    return UnigramModel(*shared, scores=arrays["scores"], **options)
