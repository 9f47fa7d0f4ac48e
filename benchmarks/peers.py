"""Do one job with one peer library, the fastest way that its API offers, as a whole process.

Usage: peers.py encode PEER VOCAB CORPUS OUT.npy   PEER: one of harness.ENCODERS, nanotoken, tiktoken or sentencepiece
       peers.py batch  PEER VOCAB BATCHES.json     PEER: the same, or textembed
       peers.py lists  PEER VOCAB BATCHES.json     the same, to lists of int
       peers.py each   PEER VOCAB TEXTS.json       PEER: the same, or textembed
       peers.py line   PEER VOCAB TEXT             PEER: the same
       peers.py decode PEER VOCAB IDS.npy list|array bytes|text LOOPS   PEER: the same, or textembed
       peers.py train  PEER SIZE CORPUS OUT.json   PEER: gigabpe gigatoken rustbpe tokenizers (0.23)
       peers.py train_unigram|train_wordpiece SIZE CORPUS PREFIX   with sentencepiece, or tokenizers 0.23
       peers.py word2vec skipgram|cbow SEED WORDS OUT.bin   with gensim
       peers.py embed  PEER VOCAB BATCHES.json DIM   PEER: numpy or torch, after tokenizers; or textembed
       peers.py pool   VOCAB TABLE.npy CORPUS OUT.npy   with tokenizers and torch
       peers.py vectors FILE [neighbors WORD | evaluate SET TOP | convert OUT]   with gensim
       peers.py repository PEER VOCAB FOLDER      counts the text files that `git ls-files` lists
       peers.py pack   VOCAB FOLDER OUT           with datatrove
       peers.py chat   FOLDER TEMPLATE RECORDS.jsonl   with transformers
       peers.py chunk  PEER VOCAB CORPUS SIZE     PEER: semantic-text-splitter, semchunk+tiktoken, semchunk+tokie, ...

A .txt corpus is one document; a .jsonl corpus has one per line, under "text". tiktoken takes a rank file, and
its pattern from PEER_PATTERN (default: GPT-2's); gigatoken takes the pattern's name from PEER_SCHEME. The last line on
stderr is the time of the job alone, without
imports, loading and saving. Each job imports only what it needs, so that no peer waits for another's libraries.
"""

import os
import sys
import time

GPT2_SPLIT = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"""


def load(peer: str, vocab: str):
    module = __import__(peer)
    if peer == "textembed":
        return module.Tokenizer.load(vocab)
    if peer == "gigatoken" and vocab.endswith(".tiktoken"):
        return module.Tokenizer.from_tiktoken(vocab, os.environ["PEER_SCHEME"], {})
    if peer == "gigatoken":
        return module.Tokenizer.from_sentencepiece(vocab) if vocab.endswith(".model") else module.Tokenizer(vocab)
    if peer == "tokie":
        return module.Tokenizer.from_json(vocab)
    if peer in ("fastokens", "snaptokens"):
        return module.Tokenizer.from_file(vocab)
    if peer == "nanotoken":
        return module.Tokenizer(vocab)
    if peer == "tokenizers":
        tokenizer = module.Tokenizer.from_file(vocab)
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    if peer == "sentencepiece":
        return module.SentencePieceProcessor(vocab)
    from tiktoken.load import load_tiktoken_bpe

    pattern = os.environ.get("PEER_PATTERN", GPT2_SPLIT)
    return module.Encoding("peer", pat_str=pattern, mergeable_ranks=load_tiktoken_bpe(vocab), special_tokens={})


def documents(corpus: str) -> list[str]:
    import json

    with open(corpus, encoding=os.environ.get("PEER_ENCODING", "utf-8"), newline="") as file:
        if corpus.endswith((".csv", ".tsv")):
            import csv

            csv.field_size_limit(1 << 30)
            return [row[0] for row in csv.reader(file, "excel" if corpus.endswith(".csv") else "excel-tab")][1:]
        return [json.loads(line)["text"] for line in file] if corpus.endswith(".jsonl") else [file.read()]


def encode(peer: str, vocab: str, corpus: str, out: str) -> float:
    import numpy as np

    tokenizer = load(peer, vocab)
    started = time.perf_counter()
    if peer == "gigatoken":
        import awkward
        import gigatoken

        source = gigatoken.JsonlFileSource if ".jsonl" in os.path.basename(corpus) else gigatoken.TextFileSource
        source = gigatoken.ParquetFileSource if corpus.endswith(".parquet") else source
        started = time.perf_counter()
        if corpus.endswith((".csv", ".tsv")) or "PEER_ENCODING" in os.environ:
            rows = tokenizer.encode_batch(documents(corpus))
        else:
            rows = tokenizer.encode_files(source([corpus]))
        ids = awkward.to_numpy(awkward.flatten(rows))
    elif peer == "tokie":
        ids = tokenizer.batch(documents(corpus))[0]
    elif peer == "nanotoken":
        source = sys.modules[peer].JsonlFileSource([corpus]) if corpus.endswith(".jsonl") else [corpus]
        ids = tokenizer.encode_files(source, add_special_tokens=False).ids
    elif peer in ("fastokens", "snaptokens"):
        ids = np.frombuffer(tokenizer.encode_batch_flat(documents(corpus))[0], np.uint32)
    elif peer == "tokenizers":
        batch = tokenizer.encode_batch(documents(corpus), add_special_tokens=False)
        ids = np.concatenate([np.from_dlpack(e.ids_dlpack) if hasattr(e, "ids_dlpack") else e.ids for e in batch])
    elif peer == "sentencepiece":
        ids = np.concatenate(tokenizer.encode(documents(corpus)))
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            ids = np.concatenate(list(pool.map(tokenizer.encode_to_numpy, documents(corpus))))
    elapsed = time.perf_counter() - started
    np.save(out, ids.astype(np.uint16 if ids.max() < 2**16 else np.uint32, copy=False))
    return elapsed


def write_ids(vocab: str, corpus: str, out: str) -> float:
    """Our own time for `encode`'s job. It includes saving, which goes on while the file is read."""
    from textembed import Corpus, write_ids

    tokenizer = load("textembed", vocab)
    started = time.perf_counter()
    write_ids(tokenizer, Corpus(corpus, input_format="text" if corpus.endswith(".txt") else None), out, template=False)
    return time.perf_counter() - started


def to_arrays(peer: str, tokenizer):
    return tokenizer.batch if peer == "tokie" else getattr(tokenizer, "encode_batch_flat", tokenizer.encode_batch)


def to_lists(peer: str, tokenizer):
    def from_flat(ids, ends):
        return [ids[start:end].tolist() for start, end in zip([0, *ends], ends, strict=False)]

    if peer == "tokie":
        return lambda texts: from_flat(*tokenizer.batch(texts))
    if peer == "textembed":
        return lambda texts: tokenizer.encode_batch(texts).tolist()
    if peer in ("gigatoken", "nanotoken"):
        return tokenizer.encode_batch_list
    return lambda texts: [getattr(each, "ids", each) for each in tokenizer.encode_batch(texts)]


def batch(peer: str, vocab: str, batches_file: str, as_lists: bool = False) -> float:
    """The mean time from a list of strings to flat IDs. No list is seen twice, and the first is not timed."""
    import json

    with open(batches_file, encoding="utf-8") as file:
        first, *batches = json.load(file)
    tokenizer = load(peer, vocab)
    call = (to_lists if as_lists else to_arrays)(peer, tokenizer)
    call(first)
    started = time.perf_counter()
    for texts in batches:
        call(texts)
    return (time.perf_counter() - started) / len(batches)


def each(peer: str, vocab: str, texts_file: str) -> float:
    """The mean time of `encode` on one string."""
    import json

    with open(texts_file, encoding="utf-8") as file:
        texts = json.load(file)
    encode = load(peer, vocab).encode
    encode("")
    started = time.perf_counter()
    for text in texts:
        encode(text)
    return (time.perf_counter() - started) / len(texts)


def line(peer: str, vocab: str, text: str) -> float:
    tokenizer = load(peer, vocab)
    started = time.perf_counter()
    encoded = tokenizer.encode(text)
    print(*getattr(encoded, "ids", encoded))
    return time.perf_counter() - started


def decode(peer: str, vocab: str, ids_file: str, container: str, result: str, loops: str) -> float:
    import numpy as np

    ids = np.load(ids_file).astype(np.uint32)
    ids = ids.tolist() if container == "list" else ids
    tokenizer = load(peer, vocab)
    call = getattr(tokenizer, "decode_bytes", tokenizer.decode) if result == "bytes" else tokenizer.decode
    if peer == "tokie" and container == "list":
        from_array, call = call, lambda ids: from_array(np.array(ids, np.uint32))
    needs_decoding = isinstance(call(ids[:9]), bytes) and result == "text"
    started = time.perf_counter()
    for _ in range(int(loops)):
        call(ids).decode(errors="replace") if needs_decoding else call(ids)
    return (time.perf_counter() - started) / int(loops)


def train(peer: str, size: str, corpus: str, out: str) -> float:
    module = __import__(peer)
    started = time.perf_counter()
    if peer == "gigabpe":
        module.train_tokenizer([corpus], vocab_size=int(size), output=out, pretokenizer="bytelevel")
    elif peer == "gigatoken":
        module.train_bpe(corpus, int(size), [])
    elif peer == "rustbpe":
        with open(corpus, encoding="utf-8") as file:
            blocks = iter(lambda: "".join(file.readlines(1 << 14)), "")
            module.Tokenizer().train_from_iterator(blocks, int(size), pattern=GPT2_SPLIT)
    else:
        tokenizer = module.ByteLevelBPETokenizer()
        tokenizer.train([corpus], vocab_size=int(size), min_frequency=0, show_progress=False)
        tokenizer.save(out)
    return time.perf_counter() - started


def word2vec(objective: str, seed: str, corpus: str, out: str) -> float:
    from gensim.models import Word2Vec

    with open(corpus) as file:
        documents = [list(map(sys.intern, line.split())) for line in file]
    started = time.perf_counter()
    # The window, negatives, minimum count, subsampling and epochs are gensim's defaults.
    model = Word2Vec(documents, vector_size=128, sg=objective == "skipgram", workers=2, seed=int(seed))
    elapsed = time.perf_counter() - started
    # Ours are centred when they are saved, which raises the scores.
    model.wv.vectors -= model.wv.vectors.mean(axis=0)
    model.wv.save_word2vec_format(out, binary=True)
    return elapsed


def borrow_torch():
    """torch is too large to install twice, so it comes from PEER_PACKAGES, behind this environment's own packages."""
    sys.path.append(os.environ.get("PEER_PACKAGES", ""))
    return __import__("torch")


def embed(peer: str, vocab: str, batches_file: str, dim: str) -> float:
    """The median time from a batch of equally long texts to X. No batch is seen twice."""
    import json

    import numpy as np

    with open(batches_file) as file:
        length, batches = json.load(file)
    rng = np.random.default_rng(0)
    table, positions = (rng.standard_normal((rows, int(dim)), np.float32) for rows in (50257, length))
    if peer == "textembed":
        from textembed import InputEmbedding, Tokenizer

        to_x = InputEmbedding(Tokenizer.load(vocab), table=table, position_table=positions)
    else:
        tokenizer, torch = load("tokenizers", vocab), borrow_torch() if peer == "torch" else None
        if torch:
            table, positions = torch.from_numpy(table), torch.from_numpy(positions)
        # We reuse the memory of an X that nobody holds any more, so the peers reuse theirs.
        shape = len(batches[0]), length, int(dim)
        out = torch.empty(shape) if torch else np.empty(shape, np.float32)

        def to_x(texts: list[str]):
            ids = np.array([np.from_dlpack(each.ids_dlpack) for each in tokenizer.encode_batch(texts)], np.int64)
            if torch:
                torch.index_select(table, 0, torch.from_numpy(ids).view(-1), out=out.view(-1, int(dim)))
                return out.add_(positions)
            # In its default mode, `take` would fill a temporary array first.
            return np.add(table.take(ids, axis=0, out=out, mode="clip"), positions, out=out)

    times = []
    for texts in batches:
        started = time.perf_counter()
        x = to_x(texts)
        times.append(time.perf_counter() - started)
    print(tuple(x.shape), np.asarray(x)[:, -1, :4].tolist())
    return float(np.median(times))


def pool(vocab: str, table_file: str, corpus: str, out: str) -> float:
    import numpy as np

    tokenizer, torch = load("tokenizers", vocab), borrow_torch()
    table = torch.from_numpy(np.load(table_file))
    started = time.perf_counter()
    ids = [np.from_dlpack(each.ids_dlpack) for each in tokenizer.encode_batch(documents(corpus))]
    flat, starts = np.concatenate(ids, dtype=np.int64), np.cumsum([0, *map(len, ids[:-1])])
    means = torch.nn.functional.embedding_bag(torch.from_numpy(flat), table, torch.from_numpy(starts), mode="mean")
    elapsed = time.perf_counter() - started
    np.save(out, means.numpy())
    return elapsed


def vectors(path: str, job: str, argument: str, top: str = "0") -> float:
    """Open a word2vec file (`.bin` is binary) or gensim's own memory-mapped `.kv`, and do one job."""
    from gensim.models import KeyedVectors

    started = time.perf_counter()
    if path.endswith(".kv"):
        keyed = KeyedVectors.load(path, mmap="r")
    else:
        keyed = KeyedVectors.load_word2vec_format(path, binary=path.endswith(".bin"))
    if job == "neighbors":
        print(*(word for word, _ in keyed.most_similar(argument)))
    elif job == "evaluate":
        print(keyed.evaluate_word_analogies(argument, restrict_vocab=int(top))[0])
    else:
        keyed.save_word2vec_format(argument, binary=argument.endswith(".bin"))
    return time.perf_counter() - started


def build_vocab(level: str, corpus: str, out: str) -> float:
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

    started = time.perf_counter()
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    by_character = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace() if level == "word" else by_character
    tokenizer.train([corpus], trainers.WordLevelTrainer(vocab_size=1 << 23, show_progress=False))
    tokenizer.save(out)
    return time.perf_counter() - started


def train_unigram(size: str, corpus: str, prefix: str) -> float:
    """Set to keep all of the text. By default it drops whitespace, and skips long lines."""
    import sentencepiece

    started = time.perf_counter()
    sentencepiece.SentencePieceTrainer.train(
        input=corpus,
        model_prefix=prefix,
        vocab_size=int(size),
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        max_sentence_length=1 << 20,
        num_threads=os.cpu_count(),
        minloglevel=2,
    )
    return time.perf_counter() - started


def train_wordpiece(size: str, corpus: str, prefix: str) -> float:
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

    started = time.perf_counter()
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer(vocab_size=int(size), special_tokens=["[PAD]", "[UNK]"], show_progress=False)
    tokenizer.train([corpus], trainer)
    tokenizer.save(f"{prefix}.json")
    return time.perf_counter() - started


def pack(vocab: str, corpus: str, out: str) -> float:
    """datatrove, with a task for each core. It divides work by files, so `corpus` is a folder of that many."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader, ParquetReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    started, names = time.perf_counter(), os.listdir(corpus)
    reader = ParquetReader if names[0].endswith(".parquet") else JsonlReader
    writer = DocumentTokenizer(out, vocab, eos_token="<|endoftext|>", shuffle_documents=False)
    LocalPipelineExecutor([reader(corpus), writer], tasks=len(names), logging_dir="logs").run()
    return time.perf_counter() - started


def chunk(peer: str, vocab: str, corpus: str, size: str) -> float:
    """Print JSON lines. semchunk counts with the library named after its "+"; the other has its rank files built in."""
    import json

    if peer == "semantic-text-splitter":
        from semantic_text_splitter import MarkdownSplitter, TextSplitter

        kind = MarkdownSplitter if corpus.endswith(".md") else TextSplitter
        built_in = {"r50k_base": "text-davinci-001", "cl100k_base": "gpt-4", "o200k_base": "gpt-4o"}
        if model := built_in.get(os.path.basename(vocab).removesuffix(".tiktoken")):
            splitter = kind.from_tiktoken_model(model, int(size), trim=False)
        else:
            splitter = kind.from_huggingface_tokenizer_file(vocab, int(size), trim=False)
        split = splitter.chunk_all
    else:
        import semchunk

        encode = (tokenizer := load(counter := peer.partition("+")[2], vocab)).encode
        if counter == "tiktoken":
            encode = tokenizer.encode_ordinary
        chunker = semchunk.chunkerify(lambda text: len(encode(text)), int(size))

        def split(texts: list[str]) -> list[list[str]]:
            return chunker(texts, processes=min(len(texts), os.cpu_count()))

    started = time.perf_counter()
    for chunks in split(documents(corpus)):
        sys.stdout.writelines(json.dumps({"text": text}) + "\n" for text in chunks)
    return time.perf_counter() - started


def chat(folder: str, template: str, records: str) -> float:
    import json

    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    with open(template, encoding="utf-8") as text, open(records, encoding="utf-8") as lines:
        options = {"chat_template": text.read(), "return_dict": True, "return_assistant_tokens_mask": True}
        conversations = [json.loads(line)["messages"] for line in lines]
    started = time.perf_counter()
    masks = tokenizer.apply_chat_template(conversations, **options)["assistant_masks"]
    seconds = time.perf_counter() - started
    assert all(map(any, masks))
    return seconds


def repository(peer: str, vocab: str, folder: str) -> float:
    import subprocess

    tokenizer = load(peer, vocab)
    started = time.perf_counter()
    listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=folder, text=True)
    texts = []
    for name in listed.split("\0")[:-1]:
        if "/." not in f"/{name}" and os.path.isfile(path := f"{folder}/{name}"):
            with open(path, "rb", buffering=0) as file:
                if (data := file.read()).find(0, 0, 8000) < 0:
                    # gigatoken takes bytes, and is quicker with them than with `encode_files`.
                    texts.append(data if peer == "gigatoken" else data.decode(errors="replace"))
    if peer == "gigatoken":
        import awkward

        print(awkward.sum(awkward.num(tokenizer.encode_batch(texts))))
    elif peer == "tokie":
        print(sum(tokenizer.count_tokens_batch(texts)))
    elif peer in ("fastokens", "snaptokens"):
        print(len(tokenizer.encode_batch_flat(texts)[0]) // 4)
    else:
        print(sum(map(len, tokenizer.encode_batch(texts, add_special_tokens=False))))
    return time.perf_counter() - started


JOBS = {
    "repository": repository,
    "chat": chat,
    "chunk": chunk,
    "pack": pack,
    "embed": embed,
    "pool": pool,
    "vectors": vectors,
    "build_vocab": build_vocab,
    "train_unigram": train_unigram,
    "train_wordpiece": train_wordpiece,
    "word2vec": word2vec,
    "encode": encode,
    "write_ids": write_ids,
    "batch": batch,
    "lists": lambda *arguments: batch(*arguments, as_lists=True),
    "each": each,
    "line": line,
    "decode": decode,
    "train": train,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    print(JOBS[sys.argv[1]](*sys.argv[2:]), file=sys.stderr)
