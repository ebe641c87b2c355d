"""A bidirectional Qwen2, and the conventions of the diffusion models that were made from it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from torch import Tensor
from torch.nn import functional

from diffusion.errors import MezzoError
from diffusion.models.config import Qwen2Config
from diffusion.models.model import Attend, Conventions, Reach, Resizing
from diffusion.models.vocabulary import Vocabulary
from diffusion.models.weights import Weights

MASKS = {"dcoder": "<M>", "dream": "<|mask|>", "dreamon": "<|mask|>"}
TRAINED_POSITIONS = {"dcoder": 4096, "dream": 2048, "dreamon": 2048}
"""The configs give Qwen's own limit, which is far past what these were trained on."""
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def conventions(family: str, config: Qwen2Config, vocabulary: Vocabulary) -> Conventions:
    """Take the ids from the tokenizer: these checkpoints' configs have wrong ones."""

    def control(text: str) -> int:
        if text not in vocabulary.controls:
            raise MezzoError(f"the tokenizer has no {text}, so this is no {family} checkpoint")
        return vocabulary.controls[text]

    mask, end = control(MASKS[family]), control("<|endoftext|>")
    framed = family != "dcoder"
    expand = config.expand_token_id if family == "dreamon" else None
    if family == "dreamon" and expand is None:
        raise MezzoError("the config has no expand_token_id, so this is no dreamon checkpoint")
    return Conventions(
        mask=mask,
        open_mask=control("<|im_end|>"),
        opening=(control("<|beginoftext|>"),) if framed else (),
        closing=(end,) if framed else (),
        positions=min(config.max_position_embeddings, TRAINED_POSITIONS[family]),
        shift=1,
        resizing=None if expand is None else Resizing(expand, end),
    )


def tokenizer(
    vocabulary: Mapping[str, int], merges: list[tuple[str, str]], added: Mapping[str, int]
) -> dict[str, Any]:
    """Describe Qwen's tokenizer as tokenizer.json would, for a checkpoint that lacks that file."""
    built = Tokenizer(models.BPE(dict(vocabulary), merges))
    built.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(SPLIT), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokens = [{"content": text, "id": id_} for text, id_ in added.items()]
    return {**json.loads(built.to_str()), "added_tokens": tokens}


class Qwen2:
    def __init__(self, config: Qwen2Config, weights: Weights) -> None:
        def norm(name: str) -> Callable[[Tensor], Tensor]:
            scale = weights.vector(f"{name}.weight")
            return lambda x: functional.rms_norm(x, scale.shape, scale, config.rms_norm_eps)

        def biased(name: str) -> Callable[[Tensor], Tensor]:
            linear, bias = weights.linear(name), weights.vector(f"{name}.bias")
            return lambda x: linear(x) + bias

        def layer(path: str) -> dict[str, Callable[[Tensor], Tensor]]:
            return {
                "attention norm": norm(f"{path}.input_layernorm"),
                "mlp norm": norm(f"{path}.post_attention_layernorm"),
                "o": weights.linear(f"{path}.self_attn.o_proj"),
                **{name: biased(f"{path}.self_attn.{name}_proj") for name in "qkv"},
                **{n: weights.linear(f"{path}.mlp.{n}_proj") for n in ("gate", "up", "down")},
            }

        count, heads = config.num_hidden_layers, config.num_attention_heads
        self.head_size: int = config.head_dim or config.hidden_size // heads
        self.reaches: Sequence[Reach] = config.reaches()

        self.embeddings = weights.table("model.embed_tokens.weight")
        self.layers = [layer(f"model.layers.{index}") for index in range(count)]
        self.head_transform = norm("model.norm")
        tied = config.tie_word_embeddings
        self.logits = weights.lm_head("model.embed_tokens" if tied else "lm_head")

    def encode(self, x: Tensor, attend: Attend) -> Tensor:
        for index, layer in enumerate(self.layers):
            normed = layer["attention norm"](x)
            queries, keys, values = (
                layer[name](normed).view(len(x), -1, self.head_size).transpose(0, 1)
                for name in "qkv"
            )
            x = x + layer["o"](attend(index, queries, keys, values).transpose(0, 1).flatten(1))
            normed = layer["mlp norm"](x)
            x = x + layer["down"](functional.silu(layer["gate"](normed)) * layer["up"](normed))
        return x
