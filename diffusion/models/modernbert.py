"""ModernBERT's network and conventions, under the checkpoint's own tensor names."""

from collections.abc import Callable, Sequence

from torch import Tensor
from torch.nn import functional

from diffusion.models.config import ModernBertConfig
from diffusion.models.model import Attend, Conventions, Reach
from diffusion.models.vocabulary import Vocabulary
from diffusion.models.weights import Weights, side_by_side

CONTROLS = ("[MASK]", "[PAD]", "[CLS]", "[SEP]")


def conventions(config: ModernBertConfig, vocabulary: Vocabulary) -> Conventions:
    mask, open_mask, opening, closing = (vocabulary.controls[text] for text in CONTROLS)
    return Conventions(
        mask=mask,
        open_mask=open_mask,
        opening=(opening,),
        closing=(closing,),
        positions=config.max_position_embeddings,
        restores=True,
    )


class ModernBert:
    def __init__(self, config: ModernBertConfig, weights: Weights) -> None:
        def norm(name: str) -> Callable[[Tensor], Tensor]:
            scale = weights.vector(f"{name}.weight")
            return lambda x: functional.layer_norm(x, scale.shape, scale, eps=config.norm_eps)

        def layer(index: int) -> dict[str, Callable[[Tensor], Tensor]]:
            path = f"model.layers.{index}"
            linears = ("attn.Wqkv", "attn.Wo", "mlp.Wi", "mlp.Wo")
            return {
                # The embedding's norm serves as the first layer's.
                "attn_norm": norm(f"{path}.attn_norm") if index else lambda x: x,
                "mlp_norm": norm(f"{path}.mlp_norm"),
                **{name: weights.linear(f"{path}.{name}") for name in linears},
            }

        self.heads: int = config.num_attention_heads
        self.head_size: int = config.hidden_size // self.heads
        self.reaches: Sequence[Reach] = config.reaches()

        self.embeddings = weights.table("model.embeddings.tok_embeddings.weight")
        self.embedding_norm = norm("model.embeddings.norm")
        with side_by_side(weights.hardware) as pool:
            lm_head = pool.submit(weights.lm_head, "model.embeddings.tok_embeddings")
            self.layers = list(pool.map(layer, range(len(self.reaches))))
        self.lm_head = lm_head.result()
        self.final_norm = norm("model.final_norm")
        self.head_dense = weights.linear("head.dense")
        self.head_norm = norm("head.norm")
        self.lm_head_bias = weights.vector("decoder.bias")

    def encode(self, x: Tensor, attend: Attend) -> Tensor:
        x = self.embedding_norm(x)  # [rows, width]
        for index, layer in enumerate(self.layers):
            fused = layer["attn.Wqkv"](layer["attn_norm"](x))
            queries, keys, values = fused.view(len(x), 3, self.heads, -1).permute(1, 2, 0, 3)
            mixed = attend(index, queries, keys, values)  # [heads, rows, head size]
            x = x + layer["attn.Wo"](mixed.transpose(0, 1).flatten(1))
            inputs, gates = layer["mlp.Wi"](layer["mlp_norm"](x)).chunk(2, dim=-1)
            x = x + layer["mlp.Wo"](functional.gelu(inputs) * gates)
        return x

    def head_transform(self, hidden: Tensor) -> Tensor:
        return self.head_norm(functional.gelu(self.head_dense(self.final_norm(hidden))))

    def logits(self, states: Tensor) -> Tensor:
        return self.lm_head(states) + self.lm_head_bias
