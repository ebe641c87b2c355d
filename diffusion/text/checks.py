"""The checks that stand between the model and the user's code.

Each compares the new text with the old in the same surroundings, so that a fault which is there
already, or which the parser only imagines, counts against neither.
"""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from itertools import chain

from diffusion.text.branches import tests_on
from diffusion.text.details import differences, loses_a_negation
from diffusion.text.instruction import ITERATING, LOOP, TYPES, Instruction
from diffusion.text.languages import UNKNOWN, language_of
from diffusion.text.lexer import prose_spans
from diffusion.text.outline import Effect, Outline
from diffusion.text.syntax import Syntax
from diffusion.text.units import NAME
from diffusion.text.version import Version

SYNTAX_ERROR = "adds a syntax error"
MOVES_CODE = "moves the code after it into another function, a string or a comment"
UNREACHABLE = "adds code that can never run"
LOST_DEFINITION = "no longer defines a name that later code uses"
UNKNOWN_NAME = "uses a name that is not defined"
LOST_RESULT = "does not return or yield where the original does"
LOST_CODE = "drops much of the code"
LOST_INPUT = "ignores a value that the original uses"
LOST_PROSE = "drops comments or the text of strings"
OTHER_PATHS = "changes what happens when some condition holds"
LOST_DETAIL = "loses a number, a word of a string, or a call"
UNASKED = "adds a function or types that were not asked for"
ECHO = "puts the instruction into a comment"
TOO_DEEP = "is nested too deeply to be checked"
LOST_EFFECT = {
    "call": "drops a call",
    "assignment": "drops an assignment",
    "definition": "drops a definition",
    "entry": "drops an item, a field or a parameter",
    "loop": "drops a loop",
    "condition": "drops a condition",
    "jump": "drops an early exit",
    "guard": "drops error handling, a clean-up or a wait",
}

LEAST_SHARE, LEAST_SHARE_UNPARSED = 0.5, 0.7
"""Of its tokens, a rewrite keeps so many. Where nothing else can be known, it keeps more."""
FEW_TOKENS, FEW_WORDS = 6, 4
"""A loss of less code, or of less prose, is not much, whatever its share."""

_CALLED = {
    "loop": "loop for while",
    "condition": "if else condition check branch guard case",
    "guard": "try except catch handling handler assertion",
}
_SIGNS_OF = {
    "call": r"\w[!?]?\(",
    "assignment": r"(?<![=!<>])=(?![=>~])|<-|\+\+",
    "loop": r"\b(for|foreach|while|until|loop|each)\b",
    "condition": r"\b(if|elif|elsif|unless|when|case)\b",
    "jump": r"\b(raise|throw|break|continue)\b",
}


class Checks:
    """Judges what might replace a selection. All text is clean, with LF line ends."""

    def __init__(
        self, language: str | None, prefix: str, text: str, suffix: str, instruction: str = ""
    ) -> None:
        self._language, self._prefix, self._suffix = language_of(language), prefix, suffix
        self._syntax = Syntax(language, prefix, suffix)
        self._predefined = frozenset(self._language.builtins.split())
        self.instruction = Instruction(instruction, text, self._predefined | _names(prefix))
        outline = self._language.grammar and Outline.around(self._language, prefix, text, suffix)
        self._old = Version(self._language, prefix, text, suffix, outline or None)

    def of_rewrite(self, text: str) -> str | None:
        """Return the first check that the text fails, as words that follow "it"."""
        checks = (
            self._breaks,
            self._echoes,
            self._loses_a_variable,
            self._branches,
            self._drops,
        )
        return self._first(text, *checks, self._adds_unasked, self._loses_a_detail)

    def doubts(self, text: str) -> int:
        """Count the details of the original that a rewrite loses, and those that it makes up."""
        if self.instruction.flattens and self._has_same_paths(self._version(text)):
            return 0
        return sum(differences(self._language.name, self._old.text, text, self.instruction))

    def is_sure(self, text: str) -> bool:
        """Tell whether a rewrite that passes the checks may be made unseen."""
        old, new = self._old, self._version(text)
        if not (old.outline and new.outline and old.outline.is_sound):
            return False
        if self.instruction.flattens:
            # A variable that leaves its block could run into another.
            return self._has_same_paths(new) and old.outline.variables == new.outline.variables
        # Nothing here can tell whether a new test is the one that was asked for, whether a call
        # has the sense of a test that it took in, or which statements a handler was meant for.
        tests = rf"{_SIGNS_OF['condition']}|\bfilter\(|\b([Tt]rue|[Ff]alse)\b"
        handlers = new.count(r"\b(try|pcall)\b") > old.count(r"\b(try|pcall)\b")
        is_plain = not handlers or not old.count(f"{_SIGNS_OF['loop']}|{_SIGNS_OF['condition']}")
        same_tests = old.count(tests) == new.count(tests)
        return (
            self.instruction.is_checked
            and self.instruction.is_plain
            and same_tests
            and is_plain
            and not self.doubts(text)
        )

    def of_repair(self, text: str) -> str | None:
        """Judge a change of single words, which may well take a call or an assignment away."""
        return self._first(text, self._breaks)

    def _first(self, text: str, *checks: Callable[[Version], str | None]) -> str | None:
        new = self._version(text)
        try:
            return next(filter(None, (check(new) for check in checks)), None)
        except RecursionError:
            return TOO_DEEP

    def _version(self, text: str) -> Version:
        outline = self._old.outline
        if outline:
            outline = Outline(self._language, outline.sides[0], text, outline.sides[1])
        return Version(self._language, self._prefix, text, self._suffix, outline)

    def _loses_a_detail(self, new: Version) -> str | None:
        """A new form of the code has no need to lose a literal, nor an addition to lose a name."""
        asked = self.instruction
        if not asked.constructs and not (asked.functions and re.search(LOOP, self._old.text)):
            return None
        lost = differences(self._language.name, self._old.text, new.text, asked)
        is_typed = TYPES in asked.constructs and lost.others
        # `all` tests the opposite of the loop that it replaces, and a set needs no test.
        if not asked.flattens and not asked.adds and not asked.has("all every set"):
            filters = new.count(rf"{_SIGNS_OF['condition']}|[?]| and |&&") or asked.functions
            unfiltered = (
                re.search(LOOP, self._old.text) and self._old.count(r"\bif\b") and not filters
            )
            if unfiltered or loses_a_negation(self._language.name, self._old.text, new.text):
                return LOST_EFFECT["condition"]
        return (
            LOST_DETAIL
            if lost.lost_literals or (lost.lost_names and asked.adds) or is_typed
            else None
        )

    def _breaks(self, new: Version) -> str | None:
        if self._language.prose:
            return None
        old = self._old
        if self._syntax.errors(new.text) > self._syntax.errors(old.text):
            return SYNTAX_ERROR
        if new.unpaired > old.unpaired or (old.compiles and not new.compiles):
            return SYNTAX_ERROR
        if len(new.after.split()) < len(old.after.split()) and not old.unpaired:
            return MOVES_CODE
        if new.dead_lines > old.dead_lines:
            return UNREACHABLE
        if old.outline and new.outline and old.outline.is_sound:
            if new.outline.errors > old.outline.errors:
                return SYNTAX_ERROR
            if new.outline.unreachable > old.outline.unreachable:
                return UNREACHABLE
            if new.outline.nesting != old.outline.nesting:
                return MOVES_CODE
        return self._loses_its_result(new) or self._lacks_a_name(new)

    def _echoes(self, new: Version) -> str | None:
        """The instruction may get into the text only as the code that it asks for."""
        asked = self.instruction.text.casefold()
        spans = prose_spans(self._language.name, new.text)
        prose = [new.text[start:end].casefold() for start, end in spans]
        comments = [each for each in prose if each[0] not in "\"'`"]
        is_new = asked and asked not in self._old.text.casefold()
        return ECHO if is_new and any(asked in each for each in comments) else None

    def _adds_unasked(self, new: Version) -> str | None:
        """A model that cannot follow an instruction is apt to do something else."""
        old, asked = self._old, self.instruction
        if not asked.text:
            return None
        headers = r"\b(def|function|class) +\w"
        defines = new.count(headers) > old.count(headers) and not asked.has(
            "function helper class method extract"
        )
        typed = len(re.findall(TYPES.more, new.text)) > len(re.findall(TYPES.more, old.text))
        is_typed = typed and re.search(r"\) *->|@param", new.text) and TYPES not in asked.constructs
        return (
            UNASKED
            if defines or (is_typed and not asked.has("type hint doc docstring comment"))
            else None
        )

    def _branches(self, new: Version) -> str | None:
        """To flatten code must leave what it does on each path, unless a test is added."""
        old_paths, new_paths = (each.outline and each.outline.paths for each in (self._old, new))
        if not (self.instruction.flattens and old_paths and new_paths):
            return None
        adds_a_test = tests_on(new_paths) > tests_on(old_paths)
        return None if old_paths == new_paths or adds_a_test else OTHER_PATHS

    def _has_same_paths(self, new: Version) -> bool:
        old = self._old.outline
        return bool(
            old and new.outline and old.is_sound and old.paths and old.paths == new.outline.paths
        )

    def _loses_its_result(self, new: Version) -> str | None:
        old, asked = self._old, self.instruction.has
        if old.yields != new.yields:
            return None if asked("yield generator") else LOST_RESULT
        if old.outline and new.outline and old.outline.is_sound:
            if new.outline.functions_that_end < old.outline.functions_that_end:
                return LOST_RESULT
            throws_instead = new.outline.throws and asked("raise throw error exception")
            lost = old.outline.returns and not new.outline.returns and not throws_instead
        else:
            lost = old.count(r"\breturn\b") > new.count(r"\breturn\b")
        return LOST_RESULT if lost else None

    def _lacks_a_name(self, new: Version) -> str | None:
        old = self._old
        known = self._predefined | self.instruction.names
        around = _names(self._prefix + " " + self._suffix)
        if old.outline and new.outline:
            lacking = set(new.outline.undefined - old.outline.undefined)
            if old.outline.is_sound and lacking & (old.outline.defined - self._predefined):
                return LOST_DEFINITION
            # Beyond what was parsed, and in what the parser stumbled on, any word may be defined.
            known |= around - _names(" ".join(old.outline.sides)) | set(old.outline.undefined)
            known |= set() if old.outline.is_sound else around | _names(old.text)
            unknown = lacking & new.outline.mentioned
        elif self._language is UNKNOWN:
            return None
        else:
            unknown = _names(re.sub(r"(\.|->|::)\w+", "", new.code)) - new.defined
            known |= around | _names(old.text)
        own = set(re.findall(r"\b(?:self|this)(?:\.|->)(\w+)\b(?!\s*=[^=])", new.code))
        own -= around | _names(old.text) | new.defined | self.instruction.names
        return UNKNOWN_NAME if unknown - known or own else None

    def _loses_a_variable(self, new: Version) -> str | None:
        """A name that is set earlier too would still exist, but with another value."""
        old = self._old
        if old.outline and new.outline and old.outline.is_sound:
            assigned = {each.owner for each in new.outline.effects if each.kind == "assignment"}
            lost = old.outline.provided - new.outline.defined - assigned
        else:
            lost = (old.defined - new.defined) & _names(old.after + " " + new.code)
        return LOST_DEFINITION if lost and not self._language.prose else None

    def _drops(self, new: Version) -> str | None:
        old, removes = self._old, self.instruction.removes
        if self.instruction.flattens and self._has_same_paths(new):
            least = 0.0
        elif old.outline and new.outline and old.outline.is_sound:
            folded = self._is_folded(old.outline, new.outline)
            lost = self._lost_effects(old.outline, new.outline, folded)
            lost = [each for each in lost if not self._is_absorbed(each, old.outline)]
            if unasked := [each for each in lost if not self._is_asked_away(each)]:
                return LOST_EFFECT[unasked[0].kind]
            # What goes with a call or a loop that was asked away cannot be held against it.
            if lost:
                return None
            ignored = old.outline.read - new.outline.mentioned - self._predefined
            if new.size < old.size and not all(map(removes, ignored)):
                return LOST_INPUT
            least = 0 if folded or self.instruction.absorbs("size") else LEAST_SHARE
        else:
            for kind, signs in _SIGNS_OF.items() if not self._language.prose else ():
                if new.count(signs) < old.count(signs):
                    return LOST_EFFECT[kind]
            if new.lines < old.lines and not self._language.prose:
                return LOST_CODE
            least = LEAST_SHARE_UNPARSED
        if new.size < least * old.size and old.size - new.size >= FEW_TOKENS:
            return LOST_CODE
        lost_words = old.prose_words - new.prose_words
        much = lost_words >= FEW_WORDS and new.prose_words < LEAST_SHARE * old.prose_words
        named = self.instruction.has("comment docstring message text")
        return LOST_PROSE if much and not named else None

    def _is_folded(self, old: Outline, new: Outline) -> bool:
        """Tell whether a comprehension or a fitting call has come to do what statements did."""
        return new.comprehensions > old.comprehensions or any(
            ITERATING.fullmatch(name) or self.instruction.has(name)
            for name in new.applied - old.applied
        )

    def _lost_effects(self, old: Outline, new: Outline, folded: bool) -> list[Effect]:
        """List the old effects that are neither kept nor replaced."""
        gained, lost = new.effects - old.effects, []
        for effect in (old.effects - new.effects).elements():
            inner = effect.kind in ("loop", "condition", "entry") or effect.name in (
                "break",
                "continue",
            )
            moved_in = effect.kind == "definition" and effect.name in new.defined
            if folded and (inner or moved_in or effect.owner in old.created):
                continue
            if effect.for_value and not effect.owner and effect.name in self._predefined:
                continue
            heirs = (each for each in +gained if self._replaces(each, effect, old, new))
            if heir := next(heirs, None):
                gained[heir] -= 1
            else:
                lost.append(effect)
        return lost

    def _replaces(self, heir: Effect, effect: Effect, old: Outline, new: Outline) -> bool:
        renamed = effect.owner in old.created and heir.owner in new.created
        same_owner = renamed or (bool(effect.owner) and heir.owner == effect.owner)
        if heir.kind != effect.kind:
            return renamed
        if effect.kind == "entry":
            return True
        if effect.kind == "call" and (effect.for_value or same_owner):
            return True
        mends_a_typo = get_close_matches(effect.name, [heir.name], cutoff=0.75)
        # A call made for its side effect may be replaced only by another, with no loop lost.
        alike = not heir.for_value and new.effects[Effect("loop")] >= old.effects[Effect("loop")]
        asked = alike and self.instruction.has(f"{heir.name} {heir.owner}")
        return renamed or bool(mends_a_typo) or (asked and effect.kind in ("call", "jump"))

    def _is_absorbed(self, effect: Effect, old: Outline) -> bool:
        """A construct may do without a counter, or set a variable once where two branches did."""
        is_spare = effect.owner in old.created or self.instruction.absorbs("condition")
        return self.instruction.absorbs(effect.kind) and (effect.kind != "assignment" or is_spare)

    def _is_asked_away(self, effect: Effect) -> bool:
        return self.instruction.removes(
            f"{effect.name} {effect.owner} {_CALLED.get(effect.kind, '')}"
        )


def check_fills(
    language: str | None, prefix: str, texts: Sequence[str], fills: Sequence[str], suffix: str
) -> str | None:
    """Judge the fills of the gaps between some texts.

    Code with holes does not parse, so it is compared with a plain name in each, and nothing.
    """
    known, syntax = language_of(language), Syntax(language, prefix, suffix)

    def faults(text: str) -> tuple[int, int, bool]:
        version = Version(known, prefix, text, suffix, None)
        return syntax.errors(text), version.unpaired, not version.compiles

    filled = faults("".join(chain.from_iterable(zip(texts, [*fills, ""], strict=True))))
    for stand_in in () if known.prose else ("x", ""):
        plain = faults(stand_in.join(texts))
        if plain != filled and all(a <= b for a, b in zip(plain, filled, strict=True)):
            return SYNTAX_ERROR
    return None


def _names(text: str) -> set[str]:
    return set(re.findall(rf"\b{NAME.pattern}", text))
