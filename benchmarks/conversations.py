"""Conversations

Conversations of about 2.3 KB, made of the prose corpus, with loss masks. We get each template as its model ships it.
transformers gets TRL's version with generation tags, without which it has no mask. It is timed on its one batched
call alone; ours is the whole process, reading and writing included.
"""

import json
import random
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.harness import Call, Custom, Faster, Job, Row, Settings, corpus, peer, textembed, vocabulary
from benchmarks.harness.places import CHAT_TEMPLATES
from benchmarks.harness.report import duration
from textembed import Tokenizer

CONVERSATIONS = 20_000
MEGABYTES = 200
# The template, the vocabulary, and the special tokens that it needs.
MODELS = {
    "Qwen3": ("qwen3", "qwen.tiktoken", ["<|im_start|>", "<|im_end|>"]),
    "Llama 3.1": ("llama3_1", "llama3.tiktoken", ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]),
    "SmolLM2": ("smollm2", "smollm2.json", ["<|im_start|>", "<|im_end|>"]),
}


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    records = settings.scratch / "conversations.jsonl"

    def prepared(name: str) -> tuple[Path, Path, Path]:
        """The model's folder, its template, and the one with tags."""
        template, file, specials = MODELS[name]
        folder = settings.scratch / template
        if not folder.exists():
            tokenizer = Tokenizer.load(vocabulary(file))
            assert all(tokenizer.token_id(token) in tokenizer.special_ids for token in specials)
            tokenizer.save_pretrained(folder)
        if not records.exists():
            lines = (
                json.dumps({"messages": each}, ensure_ascii=False) + "\n" for each in conversations(CONVERSATIONS, 3)
            )
            records.write_text("".join(lines), encoding="utf-8")
        return folder, CHAT_TEMPLATES / f"{template}.jinja", CHAT_TEMPLATES / f"{template}_training.jinja"

    def pack(name: str, copies: int = 1) -> Any:
        folder, template, _ = prepared(name)
        options = "--chat", "--chat-template", template, "--unknown", "skip"
        return textembed("pack", *[records] * copies, "-v", folder, "-o", "shards", *options)

    def beside_transformers(name: str) -> list[Row]:
        folder, _, tagged = prepared(name)
        theirs = peer("chat", folder, tagged, records, interpreter=sys.executable, self_timed=True)
        title = f"pack --chat, {name}, {CONVERSATIONS:,} conversations"
        return Job(title, pack(name), {"transformers": theirs}, Faster(10), MEGABYTES, repeats=2).measure(settings)

    def at_scale() -> Iterator[Row]:
        run = pack("Qwen3", 20).run(600)
        title, shown = f"{20 * CONVERSATIONS:,} conversations", f"{duration(run.seconds)}, {run.megabytes:.0f} MB"
        yield Row(title, shown, target=f"< {MEGABYTES} MB", met=run.megabytes < MEGABYTES)

    def one_more_turn() -> list[Row]:
        from transformers import PreTrainedTokenizerFast

        folder, template, tagged = prepared("Qwen3")
        ours, theirs = Tokenizer.load(folder), PreTrainedTokenizerFast.from_pretrained(folder)
        text, tagged_text = template.read_text(encoding="utf-8"), tagged.read_text(encoding="utf-8")
        [history], replies = conversations(1, 50), [each[-1] for each in conversations(2000, 1, seed=1)]
        turns = count()

        def longer() -> list[dict[str, str]]:
            return [*history[:-1], replies[next(turns) % len(replies)], history[1]]

        def encode() -> object:
            chat = ours.encode_chat(longer(), chat_template=text)
            return chat.ids, chat.loss_mask

        def apply() -> object:
            return theirs.apply_chat_template(longer(), chat_template=tagged_text, return_assistant_tokens_mask=True)

        title = "100 turns again, after one more (in process)"
        return Job(title, Call(encode, loops=20), {"transformers": Call(apply, loops=5)}).measure(settings)

    for name in MODELS:
        yield Custom(f"pack --chat, {name}", partial(beside_transformers, name))
    yield Custom("at scale", at_scale)
    yield Custom("one more turn", one_more_turn)


def conversations(how_many: int, exchanges: int, seed: int = 0) -> Iterator[list[dict[str, str]]]:
    rng = random.Random(seed)
    with corpus("prose.txt").open(encoding="utf-8") as prose:
        prose.read(seed * 1_000_000)
        for _ in range(how_many):
            sizes = [("system", 100), *[("user", 180), ("assistant", 520)] * exchanges]
            yield [{"role": role, "content": prose.read(rng.randint(size // 2, size * 3 // 2))} for role, size in sizes]
