"""Trains a small Llama-style model on the prose of nnrig's manual, and exports one step of it with a KV cache.

It needs torch and onnxscript, and takes under two minutes on one core. It writes model.onnx, and held_out.txt with
text that the model has not seen.
"""

import textwrap
from pathlib import Path

import onnx
import torch
from characters import ALPHABET, CACHES, CONTEXT, LAYERS, tokens_of
from torch import nn
from torch.nn import functional

HERE = Path(__file__).parent
WIDTH, HIDDEN, HEADS, KEY_HEADS = 48, 128, 4, 2
HEAD = WIDTH // HEADS
STEPS, BATCH, HELD_OUT = 2000, 12, 60 * CONTEXT


def rotated(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat([-second, first], dim=-1) * sin


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.mixing_norm = nn.RMSNorm(WIDTH, 1e-5), nn.RMSNorm(WIDTH, 1e-5)
        self.query, self.key, self.value = (nn.Linear(WIDTH, n * HEAD, False) for n in (HEADS, KEY_HEADS, KEY_HEADS))
        self.join = nn.Linear(WIDTH, WIDTH, False)
        self.gate, self.up = nn.Linear(WIDTH, HIDDEN, False), nn.Linear(WIDTH, HIDDEN, False)
        self.down = nn.Linear(HIDDEN, WIDTH, False)

    def forward(self, x, places, cos, sin, cache):
        normal = self.attention_norm(x)
        projections = self.query(normal), self.key(normal), self.value(normal)
        q, k, v = (each.unflatten(-1, (-1, HEAD)).transpose(1, 2) for each in projections)
        q, k = rotated(q, cos, sin), rotated(k, cos, sin)
        if cache:
            k, v = cache[0].index_copy(2, places, k), cache[1].index_copy(2, places, v)
        seen = torch.arange(CONTEXT) <= places[:, None]
        mixed = functional.scaled_dot_product_attention(q, k, v, seen, enable_gqa=True)
        x = x + self.join(mixed.transpose(1, 2).flatten(2))
        normal = self.mixing_norm(x)
        return x + self.down(functional.silu(self.gate(normal)) * self.up(normal)), [k, v]


class Model(nn.Module):
    """With a cache it takes one token and its place. Without one it takes whole texts, for training."""

    def __init__(self):
        super().__init__()
        self.embedding, self.blocks = nn.Embedding(len(ALPHABET), WIDTH), nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm, self.scores = nn.RMSNorm(WIDTH, 1e-5), nn.Linear(WIDTH, len(ALPHABET), False)
        angles = torch.outer(torch.arange(CONTEXT), 1000 ** -(torch.arange(0, HEAD, 2) / HEAD)).repeat(1, 2)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, tokens, places, *cache):
        x, new_cache = self.embedding(tokens).reshape(-1, len(places), WIDTH), []
        cos, sin = self.cos[places], self.sin[places]
        for at, block in enumerate(self.blocks):
            x, own = block(x, places, cos, sin, cache[2 * at : 2 * at + 2])
            new_cache += own
        return self.scores(self.norm(x)).flatten(0, 1), *new_cache


def prose() -> str:
    """The manual's paragraphs, without its tables and its code, in an order that mixes the pages."""
    pages = (path.read_text().split("```")[::2] for path in sorted(HERE.parents[1].glob("docs/*.md")))
    paragraphs = [each for page in pages for part in page for each in part.split("\n\n") if each[:1].isalpha()]
    return " ".join(paragraphs[at] for at in torch.randperm(len(paragraphs)))


def trained(tokens: torch.Tensor) -> Model:
    model, places = Model(), torch.arange(CONTEXT)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, STEPS, pct_start=0.1)
    for step in range(STEPS):
        spans = torch.randint(len(tokens) - CONTEXT, (BATCH, 1)) + places
        loss = functional.cross_entropy(model(tokens[spans], places)[0], tokens[spans + 1].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 200 == 199:
            print(f"Step {step + 1}: loss {loss.item():.2f}", flush=True)
    return model.eval()


def export(model: Model, path: Path) -> None:
    token, place = torch.tensor([1]), torch.tensor([2])
    cache = [torch.zeros(1, KEY_HEADS, CONTEXT, HEAD) for _ in CACHES]
    names = {"input_names": ["token", "place", *CACHES], "output_names": ["scores", *(f"new_{n}" for n in CACHES)]}
    proto = torch.onnx.export(model, (token, place, *cache), dynamo=True, **names).model_proto
    # The exporter notes stack traces, with the paths of this computer.
    for each in (proto.graph, *proto.graph.node, *proto.graph.input, *proto.graph.output, *proto.graph.value_info):
        del each.metadata_props[:]
    onnx.save(proto, path)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    text = torch.from_numpy(tokens_of(prose()))
    held_out = "".join(ALPHABET[token] for token in text[:HELD_OUT])
    (HERE / "held_out.txt").write_text(textwrap.fill(held_out, 120, break_on_hyphens=False) + "\n")
    export(trained(text[HELD_OUT:]), HERE / "model.onnx")
