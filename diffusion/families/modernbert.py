"""ModernBERT's network and conventions, under the checkpoint's own tensor names."""

from collections.abc import Callable, Sequence

from torch import Tensor
from torch.nn import functional

from diffusion.families.config import ModernBertConfig
from diffusion.model import Attend, Conventions, Reach
from diffusion.vocabulary import Vocabulary
from diffusion.weights import Weights, side_by_side

CONTROLS = ("[MASK]", "[PAD]", "[CLS]", "[SEP]")


def conventions(config: ModernBertConfig, vocabulary: Vocabulary) -> Conventions:
    mask, spare, opening, closing = (vocabulary.controls[text] for text in CONTROLS)
    return Conventions(
        mask=mask,
        spare=spare,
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
            products = ("attn.Wqkv", "attn.Wo", "mlp.Wi", "mlp.Wo")
            return {
                # The embedding's norm serves as the first layer's.
                "attn_norm": norm(f"{path}.attn_norm") if index else lambda x: x,
                "mlp_norm": norm(f"{path}.mlp_norm"),
                **{name: weights.projection(f"{path}.{name}") for name in products},
            }

        self.heads: int = config.num_attention_heads
        self.head_size: int = config.hidden_size // self.heads
        self.reaches: Sequence[Reach] = config.reaches()

        self.embeddings = weights.table("model.embeddings.tok_embeddings.weight")
        self.embedding_norm = norm("model.embeddings.norm")
        with side_by_side() as pool:
            decoder = pool.submit(weights.decoder, "model.embeddings.tok_embeddings")
            self.layers = list(pool.map(layer, range(len(self.reaches))))
        self.decoder = decoder.result()
        self.final_norm = norm("model.final_norm")
        self.head_dense = weights.projection("head.dense")
        self.head_norm = norm("head.norm")
        self.decoder_bias = weights.vector("decoder.bias")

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

    def features(self, hidden: Tensor) -> Tensor:
        return self.head_norm(functional.gelu(self.head_dense(self.final_norm(hidden))))

    def logits(self, features: Tensor) -> Tensor:
        return self.decoder(features) + self.decoder_bias
