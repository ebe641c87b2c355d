"""llama.cpp's and OpenAI's protocols."""

import json

import pytest
from harness import ADD_ALL, call, send
from processes import mezzo

from diffusion.service import registry

BEFORE, AFTER = ADD_ALL.split("▮")


@pytest.fixture
def url(real):
    if not registry.running():
        mezzo("doctor")
    return registry.running()[0].url


def test_llama_cpps_infill(url):
    body = {"input_prefix": "def add_all(items):\n", "prompt": "    tot", "input_suffix": AFTER}
    extras = {"input_extra": [], "n_predict": 128, "stop": [], "top_k": 40, "id_slot": 0}
    answer = send(url, "/infill", {**body, **extras}).getresponse().read()
    assert json.loads(answer)["stop_type"] == "eos"
    # llama.vim looks for these very bytes before it parses.
    assert b'"content":"al = 0"' in answer

    requests = call(url, "/mezzo/status")[1]["requests"]
    events = send(url, "/infill", {**body, "n_predict": 0, "stream": True}).getresponse().read()
    assert json.loads(events.removeprefix(b"data: "))["content"] == ""
    assert call(url, "/mezzo/status")[1]["requests"] == requests


def test_infill_uses_the_extra_chunks(url):
    chunk = {"filename": "shapes.py", "text": "def area_of_zedagon(side):\r\n    pass\r\n"}
    body = {"input_prefix": "side = 3\nsize = area_of_", "input_suffix": "(side)\n"}
    assert call(url, "/infill", body)[1]["content"] != "zedagon"
    body["input_extra"] = [chunk]
    assert call(url, "/infill", body)[1]["content"] == "zedagon"


def test_the_openai_client(url):
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", api_key=registry.key(), max_retries=0)
    [model] = client.models.list()

    def complete(**options):
        return client.completions.create(model=model.id, **{"prompt": BEFORE, **options})

    assert complete(suffix=AFTER).choices[0].text == "total = 0"
    both = complete(prompt="def main():\n    name = ", suffix="\n", n=2)
    assert both.choices[0].text != both.choices[1].text
    assert both.usage.total_tokens > both.usage.prompt_tokens > 0
    [cut] = complete(suffix=AFTER, max_tokens=2).choices
    assert (cut.text, cut.finish_reason) == ("total =", "length")
    templated = f"<|fim_prefix|>{BEFORE}<|fim_suffix|>{AFTER}<|fim_middle|>"
    chunks = complete(prompt=templated, stream=True, stop=[" 0", "<|endoftext|>"])
    assert "".join(chunk.choices[0].text for chunk in chunks) == "total ="
    with pytest.raises(openai.BadRequestError, match="prompt"):
        complete(prompt=[1, 2, 3])


def test_a_fill_that_the_engine_cut_short_ends_for_its_length(script):
    script.gives(("cut", 0.6, True), ("whole", 0.4))
    url, body = script.record.url, {"prompt": "x = ", "suffix": "\n", "n": 2}

    def endings(**options):
        choices = call(url, "/v1/completions", body | options)[1]["choices"]
        return [(each["text"], each["finish_reason"]) for each in choices]

    assert endings() == [("cut", "length"), ("whole", "stop")]
    assert endings(stop="t") == [("cu", "stop"), ("whole", "stop")]
    assert endings(max_tokens=4) == [("cut", "length"), ("whol", "length")]
    _, answer = call(url, "/infill", {"input_prefix": "x = ", "input_suffix": "\n"})
    assert (answer["content"], answer["stop_type"]) == ("cut", "limit")
