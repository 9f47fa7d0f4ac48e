"""A tiny transformers model, trained from a chat pack by the loop of docs/training-loops.md.

Run as a script, this file is one rank.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from textembed import PackedDataset, Tokenizer, pack

RANKS, BATCH_SIZE, SEQ_LEN, EPOCHS, SAVED_STEP = 2, 4, 128, 2, 5
TEMPLATE = "{% for m in messages %}{{ bos_token + m.role[0] + m.content + eos_token }}{% endfor %}"
CONVERSATIONS = 400


def tiny_model(**options):
    import torch
    from transformers import AutoModelForCausalLM, LlamaConfig

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=1024, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2
    )
    return AutoModelForCausalLM.from_config(config, **options)


def train(folder, rank, resumes):
    """Each step's epoch, rows and loss, and the sum of the weights at the end."""
    import torch
    from torch.utils.data import DataLoader, DistributedSampler, Subset

    model = torch.nn.parallel.DistributedDataParallel(tiny_model())
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.02)
    first_epoch, steps_done, steps = 0, 0, []
    if resumes:
        weights, moments, first_epoch, steps_done = torch.load(folder / "checkpoint.pt")
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    for epoch in range(first_epoch, EPOCHS):
        rows = PackedDataset(folder / "pack", SEQ_LEN, epoch=epoch)
        rows = Subset(rows, range(steps_done * BATCH_SIZE * RANKS, len(rows)))
        sampler = DistributedSampler(rows, RANKS, rank, shuffle=False)
        for batch in DataLoader(rows, BATCH_SIZE, sampler=sampler, num_workers=2):
            loss = model(**batch, use_cache=False).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            steps.append({"epoch": epoch, "loss": loss.item(), **{key: each.tolist() for key, each in batch.items()}})
            if len(steps) == SAVED_STEP and not resumes and rank == 0:
                torch.save((model.state_dict(), optimizer.state_dict(), epoch, len(steps)), folder / "checkpoint.pt")
        steps_done = 0
    return {"steps": steps, "weights": sum(each.sum().item() for each in model.parameters())}


def run_rank(folder, rank):
    import torch

    # The workers still get the dataset by pickling, but need not each import torch.
    torch.multiprocessing.set_forkserver_preload(["__main__", "torch"])
    torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=RANKS)
    runs = [train(folder, rank, resumes) for resumes in (False, True)]
    (folder / f"rank{rank}.json").write_text(json.dumps(runs))
    torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def folder(need, tmp_path_factory):
    from support.chat_templates import chat_vocabulary, says

    need("transformers")
    folder, rng = tmp_path_factory.mktemp("training"), random.Random(0)
    records = [says(f"pot {number}?", "tea is ready " * rng.randint(1, 3)) for number in range(CONVERSATIONS)]
    (folder / "chats.jsonl").write_text("".join(json.dumps({"messages": each}) + "\n" for each in records))
    pack(Tokenizer.load(chat_vocabulary("gpt2", TEMPLATE)), folder / "chats.jsonl", folder / "pack", chat=True)
    return folder


def test_two_ranks_learn_and_resume(folder):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [subprocess.Popen([sys.executable, __file__, folder, str(rank)], env=environment) for rank in range(RANKS)]
    try:
        assert [rank.wait(600) for rank in ranks] == [0] * RANKS
    finally:
        for rank in ranks:
            rank.kill()
    runs = [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(RANKS)]
    for whole, resumed in runs:
        assert whole["steps"][-1]["loss"] < whole["steps"][0]["loss"] / 4
        assert resumed["steps"][0]["epoch"] == 0
        for again, first in zip(resumed["steps"], whole["steps"][SAVED_STEP:], strict=True):
            assert again == first | {"loss": pytest.approx(first["loss"], rel=1e-3)}
    assert runs[0][0]["weights"] == runs[1][0]["weights"]
    for epoch in range(EPOCHS):
        seen = [
            row for whole, _ in runs for step in whole["steps"] if step["epoch"] == epoch for row in step["input_ids"]
        ]
        rows = PackedDataset(folder / "pack", SEQ_LEN, epoch=epoch)
        # The sampler repeats a row if the ranks would otherwise differ in length.
        assert len(seen) - len(rows) == len(rows) % RANKS
        assert set(map(tuple, seen)) == {tuple(rows[number]["input_ids"]) for number in range(len(rows))}


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_position_ids_keep_documents_apart_only_without_a_cache_or_a_mask(folder, attention):
    import torch

    model, row = tiny_model(attn_implementation=attention), PackedDataset(folder / "pack", SEQ_LEN)[0]
    ids, positions = (torch.from_numpy(row[key])[None] for key in ("input_ids", "position_ids"))
    _, start, end, *_ = (positions[0] == 0).nonzero()[:, 0].tolist()
    alone = model(ids[:, start:end]).logits

    def is_apart(**options):
        return torch.allclose(model(ids, position_ids=positions, **options).logits[:, start:end], alone, atol=1e-5)

    assert is_apart(use_cache=False)
    assert not is_apart(use_cache=True)
    assert not is_apart(use_cache=False, attention_mask=torch.ones_like(ids))


if __name__ == "__main__":
    run_rank(Path(sys.argv[1]), int(sys.argv[2]))
