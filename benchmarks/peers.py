"""What Mezzo is timed beside."""

import random
from collections.abc import Sequence

import torch
from timing import Stopwatch
from tokenizers import Tokenizer
from transformers import AutoModelForMaskedLM

from diffusion.evaluation.holes import Cut
from diffusion.models import checkpoint
from diffusion.models.hardware import Hardware
from diffusion.models.vocabulary import window

CONTEXT, WRITTEN = 512, 10
USUAL = "usual sampler on large, told the length"
LLAMA_NEW = f"llama.cpp, reads {CONTEXT} tokens and writes {WRITTEN}"
LLAMA_CACHED = f"llama.cpp, writes {WRITTEN} from its cache"


@torch.inference_mode()
def usual_sampler(timed: Stopwatch, model: str, holes: Sequence[Cut]) -> None:
    """One full pass for each token. A CPU without bfloat16 gets float32, which it runs faster."""
    folder = checkpoint.locate(model)
    dtype = torch.bfloat16 if Hardware.choose("cpu").dtype == torch.bfloat16 else torch.float32
    network = AutoModelForMaskedLM.from_pretrained(folder, dtype=dtype)
    tokenizer = Tokenizer.from_file(str(folder / checkpoint.TOKENIZER))
    first, mask, last = map(tokenizer.token_to_id, ("[CLS]", "[MASK]", "[SEP]"))
    network(torch.tensor([[first, mask, last]]))
    for hole in holes:
        texts = hole.prefix, hole.answer, hole.suffix
        before, answer, after = (tokenizer.encode(t, add_special_tokens=False).ids for t in texts)
        before, after = window(before, after, CONTEXT)
        ids = torch.tensor([first, *before, *[mask] * len(answer), *after, last])
        with timed(USUAL):
            for _ in answer:
                masks = (ids == mask).nonzero()[:, 0]
                probabilities = network(ids[None]).logits[0, masks].float().softmax(-1)
                surest = torch.special.entr(probabilities).sum(-1).argmin()
                ids[masks[surest]] = probabilities[surest].argmax()


def llama(timed: Stopwatch, file: str, runs: int) -> None:
    """Its speed does not depend on the tokens, so they are random, and none is sampled."""
    from llama_cpp import Llama

    threads = dict.fromkeys(("n_threads", "n_threads_batch"), torch.get_num_threads())
    model = Llama(file, n_ctx=2 * CONTEXT, flash_attn=True, verbose=False, **threads)
    model.eval([0])
    for seed in range(runs):
        tokens = random.Random(seed).choices(range(model.n_vocab()), k=CONTEXT + WRITTEN)
        model.reset()
        with timed(LLAMA_NEW):
            model.eval(tokens[:CONTEXT])
            with timed(LLAMA_CACHED):
                for token in tokens[CONTEXT:]:
                    model.eval([token])
