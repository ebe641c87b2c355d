"""Source text as tokens."""

import tiny
from tokenizers import Tokenizer


def assert_controls_are_out_of_reach(vocabulary, controls):
    assert set(vocabulary.controls.values()) == controls
    for spelling in vocabulary.controls:
        text = f"x = 1\n\n{spelling} + '{spelling}'"
        ids = vocabulary.encode(text)
        assert not controls & set(ids)
        assert vocabulary.spell(ids).decode() == text
    assert not vocabulary.writable[list(controls)].any()


def test_control_spellings_are_ordinary_text(tiny_engine):
    assert_controls_are_out_of_reach(tiny_engine.model.vocabulary, tiny.CONTROL_IDS)


def test_modernberts_own_control_spellings_are_ordinary_text(real_vocabulary):
    assert_controls_are_out_of_reach(real_vocabulary, {0, 1, *range(50277, 50368)})


def test_other_text_is_tokenised_as_in_training(real_vocabulary, base_folder):
    stock = Tokenizer.from_file(str(base_folder / "tokenizer.json"))
    text = tiny.AWKWARD.replace("[MASK] <|endoftext|>", "")
    assert real_vocabulary.encode(text) == stock.encode(text, add_special_tokens=False).ids
