"""The holes on which `mezzo setup` tries a model.

Short ones, model-written for this alone, cover six languages. Others are cut from Mezzo's own
source files, which are as long as real work, and only those are timed.
"""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from diffusion.api import Request
from diffusion.engine import Engine
from diffusion.evaluation.holes import cut
from diffusion.text.source import Source

OWN_FILES = list(Path(__file__).parents[1].glob("text/*.py"))
LONG_HOLES = 40
HOLES = {
    "python": (
        "def count_even(xs):\n    «count = 0»\n    for x in xs:\n        count += x % 2 == 0\n",
        "def names(users):\n    «found = []»\n    for user in users:\n        found.append(user)\n",
        "def read(path):\n    «with open(path) as file:»\n        return file.read()\n",
        "«import json»\n\n\ndef parse(text):\n    return json.loads(text)\n",
        "def clamp(x, low, high):\n    if x < low:\n        return low\n    «if x > high:»\n"
        "        return high\n    return x\n",
        "class Point:\n    def __init__(self, x, y):\n        self.x = x\n        «self.y = y»\n",
        "def show(table):\n    for key, value in «table.items():»\n        print(key, value)\n",
        "def number(text):\n    try:\n        return int(text)\n    «except ValueError:»\n"
        "        return None\n",
        "def area(width, height):\n    return «width * height»\n",
        "def fact(n):\n    if n == 0:\n        return 1\n    return «n * fact(n - 1)»\n",
        "def average(xs):\n    return sum(xs) / len(«xs»)\n",
        "def main():\n    print('hi')\n\n\nif __name__ == '__main__':\n    «main()»\n",
        "def drain(queue):\n    «while queue:»\n        print(queue.pop())\n",
        "def lines(path):\n    for n, line in enum«erate(open(path)):»\n        yield n\n",
    ),
    "javascript": (
        "function sum(xs) {\n  «let total = 0;»\n  for (const x of xs) total += x;\n}\n",
        "«const fs = require('fs');»\nconst os = require('os');\n\nfs.readFileSync(os.devNull);\n",
        "async function get(url) {\n  const response = «await fetch(url);»\n"
        "  return response.json();\n}\n",
        "for (let i = 0; i < rows.length; «i++») {\n  draw(rows[i]);\n}\n",
        "class Box {\n  constructor(size) {\n    «this.size = size;»\n  }\n}\n",
        "try {\n  run();\n} «catch (error) {»\n  console.error(error);\n}\n",
    ),
    "go": (
        "func load(p string) error {\n\t_, err := os.Open(p)\n\t«if err != nil {»\n"
        "\t\treturn err\n\t}\n\treturn nil\n}\n",
        "func (c *Counter) Add() {\n\tc.mu.Lock()\n\tdefer «c.mu.Unlock()»\n\tc.n++\n}\n",
        "func each(items []int) {\n\tfor _, item := «range items {»\n\t\tuse(item)\n\t}\n}\n",
    ),
    "rust": (
        "fn sum(xs: &[i32]) -> i32 {\n    «let mut total = 0;»\n"
        "    for x in xs {\n        total += x;\n    }\n    total\n}\n",
        "match found {\n    Some(x) => x,\n    «None» => 0,\n}\n",
    ),
    "c": (
        '«#include <stdio.h>»\n\nint main(void) {\n    printf("hi");\n    return 0;\n}\n',
        "void swap(int *a, int *b) {\n    int t = *a;\n    *a = *b;\n    «*b = t;»\n}\n",
        "void work(size_t n) {\n    char *p = malloc(n);\n    use(p);\n    «free(p);»\n}\n",
    ),
    "lua": (
        "«local M = {}»\n\nfunction M.run() end\n\nreturn M\n",
        "for _, item in «ipairs(items) do»\n  print(item, #items)\nend\n",
    ),
}


@dataclass(frozen=True)
class Score:
    fills: list[str]
    right: int
    seconds: float

    def __str__(self) -> str:
        return f"{self.right} of {len(self.fills)} right, in a median of {self.seconds:.2f} s"


def run(engine: Engine) -> Score:
    short = [
        (language, *re.split("[«»]", text)) for language, texts in HOLES.items() for text in texts
    ]
    sources = [Source(file, file.read_text(encoding="utf-8")) for file in sorted(OWN_FILES)]
    long = [("python", c.prefix, c.answer, c.suffix) for c in cut(sources, LONG_HOLES, seed=0)]
    fills, right, seconds = [], 0, []
    for language, prefix, answer, suffix in short + long:
        reply = engine.answer(Request(prefix=prefix, suffix=suffix, language=language))
        fills.append(reply.fill)
        right += reply.fill == answer
        seconds.append(reply.seconds)
    return Score(fills, right, statistics.median(seconds[len(short) :]))
