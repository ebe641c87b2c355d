"""Small causal checkpoints as transformers saves them, with block adapters that change things."""

import tiny
import torch
from qwen import random_network

from diffusion.models import adapter
from diffusion.models.loading import load_model
from diffusion.training.lora import TrainableBlockWeights


def save_model(folder, architecture="Llama"):
    """Return the network too, as the reference for what Mezzo computes."""
    torch.manual_seed(0)
    network = random_network(
        architecture,
        0.15,
        vocab_size=tiny.SIZE,
        intermediate_size=96,
        tie_word_embeddings=architecture == "Llama",
    ).eval()
    network.save_pretrained(folder)
    tiny.tokenizer().save(str(folder / "tokenizer.json"))
    return network


def save_adapter(folder, file):
    model, weights = load_model(tiny.spec(folder), causal_kind=TrainableBlockWeights)
    generator = torch.Generator().manual_seed(0)
    changed = {
        name: tensor + 0.05 * torch.randn(tensor.shape, generator=generator)
        for name, tensor in sorted(weights.learned().items())
    }
    adapter.write(file, model.base, changed)
    return file
