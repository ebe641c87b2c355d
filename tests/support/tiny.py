"""A small ModernBERT checkpoint with random weights, made without a download."""

import json

import torch
from safetensors.torch import save_file
from tokenizers import AddedToken, ByteLevelBPETokenizer

from diffusion.api import EngineSpec
from diffusion.models import adapter
from diffusion.models.loading import load_model
from diffusion.training.lora import TrainableWeights

WORDS = 560
"""The ids below this are ordinary tokens. Runs of spaces follow, then the control tokens."""
RUNS = [" " * length for length in range(24, 1, -1)]
CONTROLS = ["<|endoftext|>", "[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
CONTROL_IDS = {WORDS + len(RUNS) + number for number in range(len(CONTROLS))}
SIZE, WIDTH, INNER, LAYERS = 592, 32, 48, 3
TEXT = '''\
import os
from collections import defaultdict


def add_all(items):
    """Return the total of all the items, or zero if there are none."""
    total = 0
    for item in items:
        total += item
    return total


total = a + b
total = x + y


class Basket(object):
    def __init__(self, name, values=None):
        self.name, self.values = name, list(values or [])

    def mean(self):
        if not self.values:
            raise ValueError("the list is empty")
        return sum(self.values) / len(self.values)

    def find(self, key, default=False):
        result = [value for index, value in enumerate(self.values) if value != key]
        while count <= 10 and first == last:
            print(os.path.join('data', 'file.txt'), result[0], range(100))
        # This is a comment with some common words that people write.

function price(cart) {
\tconst number = cart.filter((line) => line.length > 1);
\tif (number === null) {
\t\treturn { text: "string", size: true };
\t} else {}
}
// привет, мир: 你好，世界 naïve café 🦊🙂\r\n
'''
"""The tokenizer is trained on this."""
AWKWARD = (
    'def ünï(x):\n\tname = "ж🦊 日本語 e\u0301"  # [MASK] <|endoftext|>\n'
    "    return enumerate(values[0])(\x0c)\n" + "=" * 70 + "\n\n\n" + " " * 40 + "ret\n"
)


def spec(folder, **options):
    return EngineSpec(str(folder), **{"device": "cpu", "precision": "float32", **options})


def save_model(folder):
    config = {
        "architectures": ["ModernBertForMaskedLM"],
        "model_type": "modernbert",
        "vocab_size": SIZE,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "max_position_embeddings": 8192,
        "norm_eps": 1e-5,
        "local_attention": 16,
        "global_attn_every_n_layers": 3,
        "global_rope_theta": 160000.0,
        "local_rope_theta": 10000.0,
    }
    words = tokenizer()
    for role, text in {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]"}.items():
        config[f"{role}_token_id"] = words.token_to_id(text)
    (folder / "config.json").write_text(json.dumps(config))
    words.save(str(folder / "tokenizer.json"))
    save_file(tensors(words), folder / "model.safetensors", {"format": "pt"})
    return folder


def save_adapter(folder, file):
    """Write an untrained adapter that changes every layer a little."""
    model, weights = load_model(spec(folder), TrainableWeights)
    generator = torch.Generator().manual_seed(0)
    changed = {
        name: tensor + 0.1 * torch.randn(tensor.shape, generator=generator)
        for name, tensor in sorted(weights.learned().items())
    }
    adapter.write(file, model.base, changed)
    return file


def tokenizer():
    made = ByteLevelBPETokenizer(unicode_normalizer="nfc")
    made.train_from_iterator([TEXT], WORDS, min_frequency=1, show_progress=False)
    assert made.get_vocab_size() == WORDS
    made.add_tokens([AddedToken(run) for run in RUNS])
    made.add_special_tokens(CONTROLS)
    return made


def tensors(words):
    shapes = {
        "model.embeddings.tok_embeddings.weight": [SIZE, WIDTH],
        "model.embeddings.norm.weight": [WIDTH],
        "model.final_norm.weight": [WIDTH],
        "head.dense.weight": [WIDTH, WIDTH],
        "head.norm.weight": [WIDTH],
        "decoder.bias": [SIZE],
    }
    layer = {
        "attn_norm": [WIDTH],
        "attn.Wqkv": [3 * WIDTH, WIDTH],
        "attn.Wo": [WIDTH, WIDTH],
        "mlp_norm": [WIDTH],
        "mlp.Wi": [2 * INNER, WIDTH],
        "mlp.Wo": [WIDTH, INNER],
    }
    for index in range(LAYERS):
        shapes |= {f"model.layers.{index}.{name}.weight": shape for name, shape in layer.items()}
    del shapes["model.layers.0.attn_norm.weight"]
    generator = torch.Generator().manual_seed(0)
    made = {
        name: 0.2 * torch.randn(shape, generator=generator) + ("norm" in name)
        for name, shape in shapes.items()
    }
    # A quarter of this vocabulary is parts of characters, which would break nearly every text.
    for id_ in range(WORDS):
        made["decoder.bias"][id_] -= 3 * (not words.decode([id_]).isascii())
    # No trained model predicts padding, which is why its id can serve as the end token's.
    made["decoder.bias"][words.token_to_id("[PAD]")] = -20
    return made
