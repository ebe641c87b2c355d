"""Small checkpoints of the Qwen2 families, in the layouts of the real ones."""

import json
import random

import tiny
import torch

CONTROLS = {
    "dcoder": ["<|endoftext|>", "<|im_end|>", "<M>"],
    "dream": ["<|endoftext|>", "<|im_end|>", "<|beginoftext|>", "<|mask|>"],
    "dreamon": ["<|endoftext|>", "<|im_end|>", "<|beginoftext|>", "<|mask|>", "<|expand|>"],
}
SIZE, WORDS, STEPS = 448, 400, 300
PREFIX, FILL, SUFFIX = "def f(x):\n", "    y = not (x != 7)", "\n    return y\n"


def random_network(architecture, spread, **settings):
    """Return a two-layer network of transformers, with its norms and biases random too."""
    import transformers

    config = getattr(transformers, f"{architecture}Config")(
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=spread,
        rope_parameters={"rope_type": "default", "rope_theta": 100.0},
        **settings,
    )
    network = getattr(transformers, f"{architecture}ForCausalLM")(config)
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter += torch.randn_like(parameter) * spread
    return network


class Checkpoint:
    def __init__(self, family, spread=0.08):
        # It takes seconds to import, which a run of other tests should not pay.
        from transformers import Qwen2Tokenizer

        torch.manual_seed(0)
        self.family = family
        texts = [tiny.TEXT, PREFIX * 50, (SUFFIX + " not !=") * 50]
        trained = Qwen2Tokenizer().train_new_from_iterator(texts, WORDS)
        self.tokenizer = trained.backend_tokenizer
        self.ids = {text: WORDS + number for number, text in enumerate(CONTROLS[family])}
        self.mask = self.ids.get("<M>") or self.ids["<|mask|>"]
        self.opening = [self.ids["<|beginoftext|>"]] if family != "dcoder" else []
        self.closing = [self.ids["<|endoftext|>"]] if family != "dcoder" else []
        self.network = random_network(
            "Qwen2",
            spread,
            vocab_size=SIZE,
            intermediate_size=128,
            tie_word_embeddings=family == "dcoder",
            bos_token_id=7,
        )

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def predict(self, ids):
        """Return the logits for every position but the first, under a full attention mask."""
        ids = torch.tensor(ids)
        everything = torch.zeros(len(ids), 1, ids.shape[1], ids.shape[1])
        return self.network(ids, attention_mask=everything).logits[:, :-1]

    def learn_the_fill(self):
        """Train as the family is trained, on one hole."""
        rng, resizes = random.Random(0), self.family == "dreamon"
        before = self.opening + self.encode(PREFIX)
        after, fill = self.encode(SUFFIX[1:]) + self.closing, self.encode(FILL + "\n")
        optimiser = torch.optim.AdamW(self.network.parameters(), betas=(0.9, 0.95))
        for step in range(STEPS):
            optimiser.param_groups[0]["lr"] = 6e-3 * min(step / 20, 1 - step / STEPS)
            for size in (len(fill), rng.choice((4, 8, 16) if resizes else range(1, 21))):
                if resizes and size < len(fill):
                    targets, rate = torch.full((4, size), self.ids["<|expand|>"]), 1
                elif resizes or size == len(fill):
                    padded = (fill + self.closing * size)[:size]
                    targets, rate = torch.tensor([padded] * 4), rng.choice((0.3, 0.7, 1))
                else:
                    targets, rate = torch.randint(1, WORDS, (4, size)), rng.choice((0.7, 1))
                hidden = (torch.rand(4, size) < rate) | (targets >= WORDS)
                rows = [
                    before + each + after for each in targets.where(~hidden, self.mask).tolist()
                ]
                logits = self.predict(rows)[:, len(before) - 1 :][:, :size]
                torch.nn.functional.cross_entropy(logits[hidden], targets[hidden]).backward()
            optimiser.step()
            optimiser.zero_grad()
        return self

    def save(self, folder):
        """Open-dCoder has one file and a tokenizer.json. Dream has shards and the old spellings."""
        dream = self.family != "dcoder"
        self.network.save_pretrained(folder, max_shard_size="200KB" if dream else "1GB")
        config = json.loads((folder / "config.json").read_text())
        if dream:
            config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
            config["architectures"] = ["DreamModel"]
            self.tokenizer.model.save(str(folder))
            (folder / "added_tokens.json").write_text(json.dumps(self.ids))
        else:
            description = json.loads(self.tokenizer.to_str())
            description["added_tokens"] = [{"content": t, "id": i} for t, i in self.ids.items()]
            (folder / "tokenizer.json").write_text(json.dumps(description))
        if self.family == "dreamon":
            config["expand_token_id"] = self.ids["<|expand|>"]
        (folder / "config.json").write_text(json.dumps(config))
        return folder
