"""The fields of config.json that Mezzo reads. They are checked before anything is built."""

from typing import Annotated

from msgspec import Meta, Struct

from diffusion.errors import MezzoError
from diffusion.models.model import Reach

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]


class Kind(Struct):
    architectures: Annotated[list[str], Meta(min_length=1)]


class Rope(Struct):
    rope_theta: Positive | None = None
    rope_type: str | None = None
    type: str = "default"


class Config(Kind):
    vocab_size: Count
    hidden_size: Count
    intermediate_size: Count
    num_hidden_layers: Annotated[int, Meta(ge=1, le=1000)]
    num_attention_heads: Count
    max_position_embeddings: Count

    @property
    def parameters(self) -> float:
        """Estimate the count of weights, in billions."""
        layer = self.hidden_size * (2.3 * self.hidden_size + 3 * self.intermediate_size)
        return (self.num_hidden_layers * layer + 2 * self.vocab_size * self.hidden_size) / 1e9


class ModernBertConfig(Config):
    """transformers 5 saves the layers' types and their bases, and transformers 4 the last three."""

    norm_eps: Positive
    local_attention: Annotated[int, Meta(ge=2)]
    layer_types: list[str] = []
    rope_parameters: dict[str, Rope] = {}
    global_attn_every_n_layers: Count | None = None
    local_rope_theta: Positive | None = None
    global_rope_theta: Positive | None = None

    def __post_init__(self) -> None:
        if self.hidden_size % (2 * self.num_attention_heads):
            raise ValueError("the heads do not divide the width")
        self.reaches()

    def reaches(self) -> list[Reach]:
        return [self._reach(layer) for layer in range(self.num_hidden_layers)]

    def _reach(self, layer: int) -> Reach:
        local, theta = False, None
        if layer < len(self.layer_types):
            kind = self.layer_types[layer]
            local = kind == "sliding_attention"
            theta = self.rope_parameters.get(kind, Rope()).rope_theta
        elif self.global_attn_every_n_layers:
            local = layer % self.global_attn_every_n_layers != 0
            theta = self.local_rope_theta if local else self.global_rope_theta
        if not theta:
            raise ValueError("a layer has no RoPE base")
        return Reach(theta, self.local_attention // 2 if local else None)


class Qwen2Config(Config):
    """transformers 5 moved the RoPE base into `rope_parameters`."""

    rms_norm_eps: Positive
    head_dim: Count | None = None
    num_key_value_heads: Count | None = None
    tie_word_embeddings: bool | None = None
    expand_token_id: Annotated[int, Meta(ge=0)] | None = None
    rope_theta: Positive | None = None
    rope_parameters: Rope | None = None
    rope_scaling: Rope | None = None

    def __post_init__(self) -> None:
        if not self.head_dim and self.hidden_size % (2 * self.num_attention_heads):
            raise ValueError("the heads do not divide the width")
        if (self.expand_token_id or 0) >= self.vocab_size:
            raise ValueError("the token that expands is not in the vocabulary")
        self.reaches()

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def key_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    def reaches(self) -> list[Reach]:
        rope = self.rope_parameters or self.rope_scaling or Rope()
        if (rope.rope_type or rope.type) != "default":
            raise MezzoError("this checkpoint scales its positions, which Mezzo cannot do")
        if not (theta := rope.rope_theta or self.rope_theta):
            raise ValueError("there is no RoPE base")
        return [Reach(theta, None)] * self.num_hidden_layers
