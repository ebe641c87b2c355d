"""Renaming variables by their scopes. No model is needed for that, and none is as exact."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from diffusion.api import Edit
from diffusion.text import edits
from diffusion.text.languages import language_of
from diffusion.text.scopes import Name, Scopes
from diffusion.text.syntax import from_outermost_line, to_outermost_line
from diffusion.text.units import NAME

USED_OUTSIDE = "renames a name that is used outside the selection too"
UNCLEAR = "finds no such variable in the selection; write it like `rename old to new`"
TAKEN = "gives a name that is taken"

_CUE = re.compile(
    r"(?i)renam|\b(call|name) (it|them|the|this)\b|\b(called|named)\b|[-=]>|→"
    r"|^\w+ (should be|to) \w+( everywhere)?$|\b(becomes|spell out)\b"
)
_WEAK_CUE = re.compile(r"(?i)(change|replace) \S+ (to|with) \S+")
_BEFORE_NEW = {
    "to",
    "into",
    "as",
    "with",
    "->",
    "=>",
    "→",
    "called",
    "named",
    "be",
    "becomes",
    "it",
    "them",
}
_NOT_NEW = {"the", "an", "something", "not", *_BEFORE_NEW}


class Renamed(NamedTuple):
    text: str
    refusal: str | None
    is_sure: bool
    """Whether the instruction says which names it means, and no other file could know them."""


def rename(
    language: str | None, prefix: str, text: str, suffix: str, instruction: str
) -> Renamed | None:
    """Return None unless the instruction asks to rename what the selection has, and says how."""
    if not (known := language_of(language)).grammar:
        return None
    before = from_outermost_line(prefix)
    scopes = Scopes(known, before + text + to_outermost_line(suffix))
    inside = [e for e in scopes.names if len(before) <= e.start < len(before) + len(text)]
    variables = [each for each in inside if each.variable]
    renames = _asked(instruction, variables, known.builtins.split())
    if _CUE.search(instruction) is None and set(renames.values()) & set(known.builtins.split()):
        return None
    if not (chosen := [each for each in variables if each.text in renames]):
        return Renamed(text, UNCLEAR, False) if re.match("(?i)rename", instruction) else None
    made = [scopes.renamed(each, renames[each.text]) for each in chosen]
    moved = [Edit(e.start - len(before), e.end - len(before), e.text) for e in made]
    # Python's callers can give a parameter by its name.
    by_name = known.name == "python" and any(map(scopes.is_parameter, chosen))
    private = not by_name and all(each.variable and each.variable.is_local for each in chosen)
    private &= not any(each.text not in NAME.findall(instruction) for each in chosen) or bool(
        re.search("(?i)case", instruction)
    )
    refusal = _refusal(scopes, chosen, renames)
    # What the parser was not shown, or stumbled on, may have the name too.
    unparsed = NAME.findall(prefix + " " + suffix) if not private else []
    shared = {e.text for e in chosen if e.variable and not e.variable.is_local} & {*unparsed}
    return Renamed(edits.apply(text, moved), USED_OUTSIDE if shared else refusal, private)


def _refusal(scopes: Scopes, chosen: Sequence[Name], renames: Mapping[str, str]) -> str | None:
    variables, others = {each.variable for each in chosen}, set(scopes.names) - set(chosen)
    # A use that the parser could tie to no variable may be of this one.
    loose = (e for e in others if e.text in renames and e.role == "use" and not e.variable)
    if any(each.variable in variables for each in others) or any(loose):
        return USED_OUTSIDE
    if len(set(renames.values())) < len(renames):
        return TAKEN
    for name in chosen:
        new, (start, end) = renames[name.text], scopes.reach(name)
        if any(e.text == new and e.role != "member" and start <= e.start < end for e in others):
            return TAKEN
    return None


def _asked(instruction: str, variables: Sequence[Name], builtins: Sequence[str]) -> dict[str, str]:
    names = list(dict.fromkeys(each.text for each in variables))
    defined = [e for e in variables if e.role == "definition"]
    local = list(dict.fromkeys(e.text for e in defined if e.variable and e.variable.is_local))
    instruction = re.sub(r"^:?%?s/(\w+)/(\w+)/?g?$", r"\1 -> \2", instruction).replace("/", ",")
    instruction = re.sub(
        r"(?i)^((?:name|call) the .*(?:var|variable|param|parameter|argument)s?) (?!to |as )",
        r"\1 as ",
        instruction,
    )
    instruction = re.sub(r"^.*: |, (leave|keep|but) .*", "", instruction)
    words = re.findall(r"[-=]>|→|,|\w+", instruction)
    if style := re.search(r"(?i)(snake|camel)[-_ ]?case", instruction):
        restyled = _snake if style[1].lower() == "snake" else _camel
        olds = [each for each in names if each in words] or local
        return {old: restyled(old) for old in olds if restyled(old) != old and not old.isupper()}
    if not (_CUE.search(instruction) or _WEAK_CUE.fullmatch(instruction)):
        return {}
    places = list(_new_places(words, names))
    news = [words[at] for at in places]
    olds = [word for at, word in enumerate(words) if word in names and at not in places]
    if len(olds) > len(news):
        olds = [each for each in olds if each not in ("name", "it", "a", "call")]
    if not olds and re.search(r"function|method|class", instruction):
        olds = [each.text for each in defined[:1]]
    if not olds and "shadow" in instruction:
        olds = [each for each in local if each in builtins]
    # Of several, the ones with a letter for a name are those that want one.
    short = [each for each in local if len(each) == 1 and each != "_"]
    olds = olds or (short if len(short) == len(news) else local)
    return dict(zip(olds, news, strict=True)) if len(olds) == len(news) else {}


def _new_places(words: Sequence[str], olds: Sequence[str]) -> Iterable[int]:
    listing = False
    for at, word in enumerate(words[1:], 1):
        continues = listing and words[at - 1] in ("and", ",") and word not in olds
        is_last = at == len(words) - 1 and words[0].lower() in ("call", "name") and word not in olds
        is_new = (words[at - 1] in _BEFORE_NEW or continues or is_last) and word not in {
            "and",
            *_NOT_NEW,
        }
        listing = is_new or (listing and word in ("and", ","))
        if is_new and word.isidentifier():
            yield at


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _camel(name: str) -> str:
    return re.sub(r"(?<=[^\W_])_([a-z])", lambda found: found[1].upper(), name)
