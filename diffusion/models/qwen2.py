"""The Qwen2 and Llama network, and the conventions of the diffusion models made from it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from torch import Tensor
from torch.nn import functional

from diffusion.errors import MezzoError
from diffusion.models.block_adapter import BLOCK_MASKS
from diffusion.models.config import Qwen2Config
from diffusion.models.model import Adapt, Attend, Conventions, Reach, Resizing
from diffusion.models.vocabulary import Vocabulary
from diffusion.models.weights import Weights, side_by_side

LLAMA = "LlamaForCausalLM"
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


def causal_conventions(config: Qwen2Config, vocabulary: Vocabulary) -> Conventions:
    """A causal model has no mask token. It borrows a control token's id for one."""
    if not (controls := sorted(vocabulary.controls.values())):
        raise MezzoError("this left-to-right model has no control token that could serve as a mask")
    return Conventions(
        mask=controls[-1],
        open_mask=controls[-1],
        opening=tuple(vocabulary.encode("\n\n")),
        closing=(),
        positions=config.max_position_embeddings,
        shift=1,
        restores=True,
        block=BLOCK_MASKS,
        causal=True,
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
    """Llama's network is the same, without the biases."""

    def __init__(self, config: Qwen2Config, weights: Weights) -> None:
        def norm(name: str) -> Callable[[Tensor], Tensor]:
            scale = weights.vector(f"{name}.weight")
            return lambda x: functional.rms_norm(x, scale.shape, scale, config.rms_norm_eps)

        def qkv(path: str) -> Callable[[Tensor], Tensor]:
            names = [f"{path}.self_attn.{name}_proj" for name in "qkv"]
            linear = weights.linear(*names)
            if config.architectures[0] == LLAMA:
                return linear
            bias = torch.cat([weights.vector(f"{name}.bias") for name in names])
            return lambda x: linear(x) + bias

        def layer(index: int) -> dict[str, Callable[[Tensor], Tensor]]:
            path = f"model.layers.{index}"
            return {
                "attention norm": norm(f"{path}.input_layernorm"),
                "mlp norm": norm(f"{path}.post_attention_layernorm"),
                "qkv": qkv(path),
                "o": weights.linear(f"{path}.self_attn.o_proj"),
                "gate_up": weights.linear(f"{path}.mlp.gate_proj", f"{path}.mlp.up_proj"),
                "down": weights.linear(f"{path}.mlp.down_proj"),
            }

        self.head_size = config.head_size
        self.reaches: Sequence[Reach] = config.reaches()
        self._heads = [config.num_attention_heads, *[config.key_heads] * 2]

        self.embeddings = weights.table("model.embed_tokens.weight")
        head = "model.embed_tokens" if config.tie_word_embeddings else "lm_head"
        with side_by_side(weights.hardware) as pool:
            logits = pool.submit(weights.lm_head, head)
            self.layers = list(pool.map(layer, range(config.num_hidden_layers)))
        self.logits = logits.result()
        self.head_transform = norm("model.norm")

    def encode(self, x: Tensor, attend: Attend, adapt: Adapt | None = None) -> Tensor:
        def linear(index: int, name: str, inputs: Tensor) -> Tensor:
            outputs = self.layers[index][name](inputs)
            return adapt(f"{index}.{name}", inputs, outputs) if adapt else outputs

        for index, layer in enumerate(self.layers):
            fused = linear(index, "qkv", layer["attention norm"](x))  # [rows, heads * head size]
            heads = fused.view(len(x), -1, self.head_size).transpose(0, 1).split(self._heads)
            x = x + linear(index, "o", attend(index, *heads).transpose(0, 1).flatten(1))
            gates, inputs = linear(index, "gate_up", layer["mlp norm"](x)).chunk(2, dim=-1)
            x = x + linear(index, "down", functional.silu(gates) * inputs)
        return x


def linear_shapes(config: Qwen2Config) -> dict[str, tuple[int, int]]:
    """Return the outputs and inputs of each layer that `encode` lets an adapter change."""
    width, inner = config.hidden_size, config.intermediate_size
    queries, keys = (n * config.head_size for n in (config.num_attention_heads, config.key_heads))
    shapes = {
        "qkv": (queries + 2 * keys, width),
        "o": (width, queries),
        "gate_up": (2 * inner, width),
        "down": (width, inner),
    }
    layers = range(config.num_hidden_layers)
    return {f"{index}.{name}": shape for index in layers for name, shape in shapes.items()}
