"""What can be told of a rewrite's instruction from its words alone, and whether it was followed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from diffusion.text import predefined
from diffusion.text.units import NAME, UNIT

LOOP = r"(?m)^[ \t]*(for|while)\b.*(:|\{|\bdo|\))[ \t]*$"
ITERATING = re.compile(
    r"sum|min|max|any|all|map|filter|reduce|fold|join|sort(ed)?|extend|count|fromkeys|for_?[eE]ach"
    r"|find\w*|some|every|includes|contains|collect|accumulate|copy|mem(cpy|set)"
    r"|Counter|concat|flatMap|next"
)
"""The functions that can do a loop's work."""


class Construct(NamedTuple):
    label: str
    cue: str
    """What asks for it in an instruction."""
    more: str
    """What the new code must have more of."""
    starts: str
    """Words with which it may start."""
    less: str = ""
    """What the new code must have less of, if the old has any."""
    absorbs: str = ""
    """The kinds of effect that it may take the place of."""
    adds: bool = False
    """Whether it adds to the code. Otherwise it says the same in another way."""


EARLY_EXIT = Construct(
    "an early exit",
    r"\bearly\b|\bguard|\bbail|\bflatten|\b(un|de)-?nest|nesting|\bcontinue\b",
    r"\b(return|continue|raise|throw)\b",
    "not",
)
TYPES = Construct(
    "types",
    r"type[- ]?hint|return type|annotat|jsdoc|@param|\badd (\w+ )?types\b|^type the\b",
    r"@param|@type|(?<=\w): *[A-Za-z]\w*(?=[\[<,)=;| ]|$)|->",
    ": /** ---",
    adds=True,
)
CONSTRUCTS = (
    EARLY_EXIT,
    TYPES,
    Construct("direct returns", r"\breturn (\w+ )?directly", r"\breturn\b", "return"),
    Construct(
        "a comprehension",
        r"comprehension|\bgenerator\b(?! function)|\bgen ?exp|(list|dict|set)[- ]?comp\b",
        r"(?m)\bfor\b(?!.*:$)",
        "[ {",
        LOOP,
    ),
    Construct(
        "an f-string", r"\bf-?string", r"\bf[\"']", "f", r"\.format\(|[\"'] *[%+]", "entry size"
    ),
    Construct(
        "a template literal", "template (literal|string)", r"\$\{", "`", r"[\"'] *\+", "size"
    ),
    Construct("for...of", r"\bfor\W{1,3}of\b", r"\bfor *\(.*\bof\b", "const", absorbs="assignment"),
    Construct(
        "a ternary",
        "ternary|conditional expression",
        r" \? |\S if .* else ",
        "?",
        absorbs="condition assignment size",
    ),
    Construct("an arrow function", r"\barrow\b", "=>", "const", r"\bfunction\b"),
    Construct("destructuring", "destructur", r"\b(const|let|var) *[\[{]|\(\{", "{", absorbs="size"),
    Construct(
        "a with statement",
        "with[- ](statement|block)|context man",
        r"\bwith\b",
        "with",
        r"\.(close|release)\(",
        "call",
    ),
    Construct("spread syntax", r"\bspread", r"\.\.\.|\*", "... {", absorbs="call"),
    Construct("optional chaining", "optional chain", r"\?\.", "?.", absorbs="condition"),
    Construct("a loop", r"\b(use|to|as|into) an? (\w+ )?loop", LOOP, "for"),
    Construct("continue", r"\bcontinue\b", r"\bcontinue\b", "continue"),
    Construct("finally", r"\bfinally\b", r"\bfinally\b", "try finally", adds=True),
    Construct(
        "error handling",
        r"\btry\b(?!\W*(and )?finally)|\b(catch|except)\b"
        r"|\bhandle \w*(Error|Exception)|\bif .* (raises|throws)\b",
        r"\b(except|catch|x?pcall|rescue)\b|(?<=except) \(?\w",
        "try",
        adds=True,
    ),
    Construct(
        "an error",
        r"(?<!\bor )\b(raise|throw)\b",
        r"\b(raise|throw|error|assert|panic)\b",
        "if raise throw",
        adds=True,
    ),
    Construct("a docstring", "docstring", '"""', '"""', adds=True),
)

_REVISED = ("error handling", "an error")
_PLAIN_WORDS = """
    a add an and annotate annotation argument arrow as be build by catch change comprehension
    convert could dict dictionary error except expression f for function generator hint in instead
    int into it jsdoc just list literal loop make math none null of one only please replace return
    rewrite set simplify string switch template ternary the this to try turn type use using value
    with wrap
"""
_WRAPPERS = {"int", "float", "str", "bool", "Number", "String", "tonumber", "tostring", "pcall"}
_REMOVING = re.compile(
    r"\b(remov\w+|delet\w+|drop|without|instead|replac\w+|inline|renam\w+|no|rid)\b"
)
_KEEPING = re.compile(r"\b(keep\w*|preserv\w+|leave|not|don.t|never|but)\b.*")
_FILLERS = re.compile(r"an?|the|it|its|use|using|to|of|on|by|be|that|this|instead")
_CODE = r"`?([^\W\d][\w.]*\w|\w)(?:\(\))?`?"
_REPLACED = re.compile(
    rf"\b(?:instead of|rather than|(?<=, )not|lose|replace|remove|drop|delete|rid of|without) "
    rf"(?:(?:the|a|an) )?(?:setting |calling |using )?{_CODE}"
)
_USED = re.compile(
    rf"\b(?:[Uu]se|using|with|via|switch to|into|convert .*? to|and|or|then) (an? |the )?{_CODE}"
)
_SPELLED_AS_CODE = re.compile(r"`([\w.]+)(?:\(\))?`|\b(\w+)\(\)|\b\w+\.(\w\w+)|\b([A-Z]\w*Error)\b")
_FIRST = re.compile(r"(?:just |an? )?(\w+)(?: this| it| here)?\s*$")
_LIBRARY = frozenset(predefined.LIBRARY.split())


class Demand(NamedTuple):
    label: str
    pattern: str
    starts: Sequence[str] = ()


class Instruction:
    def __init__(self, text: str, old: str = "", known: Iterable[str] = ()) -> None:
        """`old` is the code that it is about, and `known` has the names that code could use."""
        self.text, self._old = text, old
        self.names = {name for name in NAME.findall(text) if not _FILLERS.fullmatch(name)}
        clauses = (_KEEPING.sub("", each) for each in re.split(r"[,;]|\.\s", text.lower()))
        self._unwanted = set(NAME.findall(" ".join(filter(_REMOVING.search, clauses))))

        asked = re.sub(r"\b(instead of|rather than|without|not|don.t)\b[^,;]*", "", text).strip(
            " ,"
        )
        self.constructs = [each for each in CONSTRUCTS if re.search(each.cue, asked, re.I)]
        replaced = [each.rpartition(".")[2] for each in _REPLACED.findall(text)]
        replaced += [word for each in replaced if (word := re.sub("ing$", "", each)) != each]
        replaced += ["else"] * ("else" in self._unwanted or "unnecessary else" in text.lower())
        functions = [each for each in _functions(asked, {*known}) if each not in replaced]
        self.functions = [each for each in functions if not re.search(_word(each), old)]
        """Those that it names, and that the old code lacks."""

        self.wanted = [
            Demand(each.label, each.more, each.starts.split()) for each in self.constructs
        ]
        self.wanted += [Demand(f"`{each}`", _word(each), [each]) for each in self.functions]
        replaced_by = [
            Demand("the loop" if e.less == LOOP else "the old form", e.less)
            for e in self.constructs
            if e.less
        ]
        if any(map(ITERATING.fullmatch, self.functions)) or {"loop", "loops"} & {*replaced}:
            replaced_by.append(Demand("the loop", LOOP))
        replaced_by += [Demand(f"`{each}`", _word(each)) for each in replaced]
        self.replaced = [each for each in replaced_by if re.search(each.pattern, old)]

    @property
    def is_checked(self) -> bool:
        """Whether anything can be told of its being followed."""
        return bool(self.wanted or self.replaced)

    @property
    def adds(self) -> bool:
        return any(each.adds for each in self.constructs)

    @property
    def is_local(self) -> bool:
        """Whether it could be followed in one statement, without regard to the others."""
        return not self.flattens and TYPES not in self.constructs

    @property
    def flattens(self) -> bool:
        direct = any(each.label == "direct returns" for each in self.constructs)
        return self.asks_for_exits or direct or any(e.label == "`else`" for e in self.replaced)

    @property
    def asks_for_exits(self) -> bool:
        return EARLY_EXIT in self.constructs

    @property
    def has_condition(self) -> bool:
        """Whether it says when, as opposed to speaking of an `if` in the code."""
        return bool(
            re.search(r"(?i)(?<!the )(?<!this )(?<!nested )\b(if|when|unless)\b", self.text)
        )

    def absorbs(self, kind: str) -> bool:
        return any(kind in each.absorbs.split() for each in self.constructs)

    def unmet(self, new: str) -> str | None:
        """Say what it asks for that the new code does not do, as words that follow "it"."""

        def growth(demand: Demand) -> int:
            return _count(demand.pattern, new) - _count(demand.pattern, self._old)

        if kept := [each for each in self.replaced if growth(each) >= 0]:
            return f"still has {kept[0].label}"
        # Where an else goes, the exits that were there already become early ones.
        flatter = growth(Demand("else", r"\belse\b")) < 0
        lacking = [
            e
            for e in self.wanted
            if growth(e) <= 0 and not (e.pattern == EARLY_EXIT.more and flatter)
        ]
        # A handler or an error that is there already may be what is to change.
        lacking = [e for e in lacking if not (e.label in _REVISED and _count(e.pattern, new))]
        if lacking:
            return f"does not use {lacking[0].label}"
        # A function that is asked for takes the place of something, unless it only wraps.
        wraps = self.adds or self.has("wrap convert cast add also") or _WRAPPERS & {*self.functions}
        keeps_all = not Counter(UNIT.findall(self._old)) - Counter(UNIT.findall(new))
        if self.functions and keeps_all and not wraps:
            return f"puts `{self.functions[0]}` beside the old code, and not in its place"
        return None

    @property
    def is_plain(self) -> bool:
        """Whether it has no word that could ask for something which is not checked."""
        known = {*_PLAIN_WORDS.split(), *NAME.findall(self._old.lower())}
        known |= {each.lower() for each in self.functions}
        return all(
            each in known or stem(each) in known for each in re.findall(r"\w+", self.text.lower())
        )

    def is_echoed_by(self, new: str) -> bool:
        """Tell whether some word of it has come into the code, or gone from it."""
        old_words, new_words = (
            Counter(re.findall(r"[A-Za-z][a-z]*|\d+", e)) for e in (self._old, new)
        )
        changed = (old_words - new_words) + (new_words - old_words)
        return _any_alike(" ".join(changed), re.findall(r"[A-Za-z][a-z]*|\d+", self.text))

    def has(self, names: str) -> bool:
        return _any_alike(names, self.names)

    def removes(self, names: str) -> bool:
        return _any_alike(names, self._unwanted)


def stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})((?<=g)g)?(ing|ed|er|e)?s?$", "", word.lower(), count=1)


def _functions(text: str, known: set[str]) -> list[str]:
    """List the words that surely name something in code."""
    found = ["".join(each) for each in _SPELLED_AS_CODE.findall(text)]
    found += [each for each in NAME.findall(text) if each in _LIBRARY]
    # An instruction may be little more than the name.
    if (first := _FIRST.match(text)) and (
        first[1] in known or ITERATING.fullmatch(first[1]) or re.search("[a-z][A-Z]", first[1])
    ):
        found.append(first[1])
    for each in _USED.finditer(text):
        word, rest = each[2], text[each.end() :]
        if any(re.search(c.cue, word + rest[:14], re.I) for c in CONSTRUCTS):
            continue
        ends_the_phrase = re.match(r"\s*($|[,;]|(and|or|instead|to|for|so|with|here|on)\b)", rest)
        is_name = word in known or ITERATING.fullmatch(word) or re.search(r"[a-z][A-Z_]", word)
        told = re.match("[Uu]s", each[0]) and not each[1] and not re.search("(ion|ing|s)$", word)
        if ends_the_phrase and (is_name or told) and word not in ("None", "True", "False"):
            found.append(word)
    return list(dict.fromkeys(each.rpartition(".")[2] for each in found))


def _word(name: str) -> str:
    return rf"(?i)(?<!\w){re.escape(name)}(?!\w)"


def _count(pattern: str, text: str) -> int:
    return len(re.findall(pattern, text))


def _any_alike(names: str, words: Iterable[str]) -> bool:
    """Match whatever the case and the ending, so that "logging" names `logger` and `log`."""
    stems = {stem(word) for word in words if not _FILLERS.fullmatch(word)}
    return any(stem(name) in stems for name in names.split())
