"""Small causal checkpoints as transformers saves them, with block adapters that change things."""

import tiny
import torch

from diffusion.models import adapter
from diffusion.models.loading import load_model
from diffusion.training.lora import TrainableBlockWeights


def save_model(folder, architecture="Llama"):
    """Return the network too, as the reference for what Mezzo computes."""
    import transformers

    torch.manual_seed(0)
    config = getattr(transformers, f"{architecture}Config")(
        vocab_size=tiny.SIZE,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        tie_word_embeddings=architecture == "Llama",
        initializer_range=0.15,
        rope_parameters={"rope_type": "default", "rope_theta": 100.0},
    )
    network = getattr(transformers, f"{architecture}ForCausalLM")(config).eval()
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter += torch.randn_like(parameter) * 0.15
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
