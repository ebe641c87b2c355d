"""What speaks for or against a small change to some code, before any model is asked."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from diffusion.api import Edit, Span
from diffusion.text import predefined
from diffusion.text.languages import language_of
from diffusion.text.lexer import prose_spans, without_prose
from diffusion.text.scopes import Name, Scopes, Variable
from diffusion.text.syntax import from_outermost_line, to_outermost_line
from diffusion.text.units import NAME, UNIT, Unit, one_letter_apart, shared_ends, units

LONGEST_UNIT = 64
"""A longer one is data."""
MOST_VARIABLES = 16
CURSOR_NATS, DIAGNOSTIC_NATS = 1.5, 3.0
"""No corpus has cursors or diagnostics, so these are set by hand."""

_CONFUSED = [
    each.split()
    for each in (
        "+ - * / % //",
        "= += -= *=",
        "== != < > <= >=",
        "=== !==",
        "== ~=",
        "&& ||",
        "and or",
        "++ --",
        "True False",
        "true false",
        "min max",
        "any all",
        "some every",
        "lower upper",
        "floor ceil",
        "keys values",
        "append extend",
        "break continue",
        "startswith endswith",
        "startsWith endsWith",
    )
]
"""Groups of units, of which one is easily written for another."""
_NEGATIONS = ("not", "!")
_BEFORE_TESTS = ("if", "elif", "elseif", "while", "and", "or", "&&", "||")


@dataclass(frozen=True)
class Correction:
    """An edit of the selection that replaces, adds or drops one unit."""

    edit: Edit
    old: str
    new: str

    def __str__(self) -> str:
        if self.old and self.new:
            return f"`{self.old}` to `{self.new}`"
        return f"add `{self.new}`" if self.new else f"remove `{self.old}`"


@dataclass(frozen=True)
class Hints:
    """What the caller knows. Offsets count from the selection's start."""

    cursors: Sequence[int] = ()
    diagnostics: Sequence[Span] = ()
    elsewhere: str = ""
    """Lines from the rest of the project."""

    def moved(self, edit: Edit) -> "Hints":
        def place(at: int) -> int:
            return at + (len(edit.text) - edit.end + edit.start) * (at >= edit.start)

        spans = [(place(start), place(end)) for start, end in self.diagnostics]
        return Hints(list(map(place, self.cursors)), spans, self.elsewhere)


class Evidence:
    def __init__(
        self, language: str | None, prefix: str, text: str, suffix: str, hints: Hints
    ) -> None:
        known, before = language_of(language), from_outermost_line(prefix)
        near, self._hints = before + text + to_outermost_line(suffix), hints
        self._start, self._end = len(before), len(before) + len(text)
        self._scopes = Scopes(known, near) if known.grammar else None
        self._names = {each.start: each for each in self._scopes.names} if self._scopes else {}
        self._code = without_prose(language, near)
        # A line's comment runs to the line feed, so the offset of that is in it too.
        self._in_prose = {
            at
            for start, end in prose_spans(language, near)
            for at in range(start + 1, end + near.startswith(known.line_comment, start))
        }
        self._comment = known.line_comment
        self._negation = "not " if known.name in ("python", "lua") else "!"
        self._common = {*known.builtins.split(), *predefined.KEYWORDS.split()}
        # The names that a string interpolates are code too.
        named = (Unit(each.text, each.start, each.end) for each in self._names.values())
        inner = [each for each in named if not self._code[each.start : each.end].strip()]
        self._units = sorted(units(self._code) + inner, key=lambda each: each.start)
        self.units = [each for each in self._units if self._may_change(each)]

        row = UNIT.findall(f"{prefix}{text}{suffix}\n{hints.elsewhere}")
        self._seen, self._alike = Counter(row), dict[str, list[str]]()
        self._triples = Counter[tuple[str, ...]](zip(row, row[1:], row[2:], strict=False))
        self._uses = Counter(each.variable for each in self._names.values() if each.role == "use")
        self._occurrences = Counter(each.variable for each in self._names.values())
        unbound = Counter(
            e.text for e in self._names.values() if e.role == "use" and not e.variable
        )
        self._undefined = [
            name for name, count in unbound.items() if not self._is_known(name, count)
        ]

    def changes(self) -> Iterator[Correction]:
        """List the changes that the code itself suggests."""
        for unit in self.units:
            others = [each for group in _CONFUSED if unit.text in group for each in group]
            others += self._variables(unit) + self._spellings(unit.text)
            for new in dict.fromkeys(others):
                if new != unit.text:
                    yield Correction(self._edit(unit.start, unit.end, new), unit.text, new)
            if self._starts_a_test(unit) and unit.text not in (*_NEGATIONS, "("):
                edit = self._edit(unit.start, unit.start, self._negation)
                yield Correction(edit, "", self._negation.strip())
            spaced = self._code[unit.end : unit.end + 1] == " " and (
                self._code[unit.start - 1 : unit.start] in " ([\t"
            )
            if dropped := self.change(self._edit(unit.start, unit.end + spaced, "")):
                yield dropped

    def change(self, edit: Edit) -> Correction | None:
        """Return an edit as a correction, if it is of one unit, outside strings and comments."""
        start, end = edit.start + self._start, edit.end + self._start
        if not self._start <= start <= end <= self._end or self._is_prose(start, end, edit.text):
            return None
        index = self._index(start)
        around = self._units[max(0, index - 1) : self._index(end) + 2]
        first, last = min(start, around[0].start), max(end, around[-1].end)
        old = units(self._code, first, last)
        new = UNIT.findall(self._code[first:start] + edit.text + self._code[end:last])
        same, tail = shared_ends([each.text for each in old], new)
        gone, added = old[same : len(old) - tail], new[same : len(new) - tail]
        if not all(map(self._may_change, gone)):
            return None
        if len(gone) == len(added) == 1:
            if self._is_beyond_judging(gone[0], added[0]):
                return None
            return Correction(
                self._edit(gone[0].start, gone[0].end, added[0]), gone[0].text, added[0]
            )
        if len(gone) == 1 and len(added) == 3 and added[0] + added[2] == gone[0].text:
            return Correction(edit, "", added[1])
        if len(gone) + len(added) == 1 and not (gone and edit.text) and not (added and end > start):
            return Correction(edit, gone[0].text if gone else "", "".join(added))
        return None

    def is_edge(self, at: int) -> bool:
        """Tell whether an offset is at a unit's edge, or between two names that ran together."""
        at += self._start
        unit = self._units[self._index(at - 1)]
        if unit.start < at < unit.end and not self._is_known(unit.text, 1):
            halves = unit.text[: at - unit.start], unit.text[at - unit.start :]
            return any(self._is_known(each, 0) and len(each) > 1 for each in halves)
        return at == unit.end or at == self._units[self._index(at)].start or unit.text == "§"

    def names_near(self, at: int) -> list[str]:
        """List the local variables that are mentioned nearest to an offset."""
        names = (e for e in self._names.values() if e.variable and e.variable.is_local)
        nearest = sorted(names, key=lambda each: abs(each.start - self._start - at))
        return list(dict.fromkeys(each.text for each in nearest))[:MOST_VARIABLES]

    def names_starting(self, piece: str) -> list[str]:
        return [each for each in self._local_names if each.startswith(piece) and each != piece]

    def features(self, change: Correction) -> dict[str, float]:
        old, new, start = change.old, change.new, change.edit.start + self._start
        name = self._names.get(start) if old else None
        found = {self._kind(change, name): 1.0}
        if NAME.fullmatch(old) and not self._is_known(old, 1):
            found["old name is seen once"] = 1
            found["old name is undefined"] = bool(name and name.role == "use" and not name.variable)
        if NAME.fullmatch(new):
            is_use = not old or bool(name and name.role == "use")
            found["new name is unknown"] = not self._is_known(new, 0)
            if new in self._unused and is_use:
                found[f"uses an unused {self._unused[new]}"] = 1
        if name and name.variable and name.role == "use":
            found["leaves a variable unused"] = self._uses[name.variable] == 1
            found["first use"] = start in self._first_uses
            line = self._code[max(0, start - LONGEST_UNIT) : start].rpartition("\n")[2]
            row = UNIT.findall(line + self._code[start : start + LONGEST_UNIT].partition("\n")[0])
            found["old name is repeated"] = row.count(old) > 1
            found["new name is repeated"] = new in row
        elif name and name.variable:
            found["defines an undefined name"] = new in self._undefined
            is_only = self._occurrences[name.variable] == self._uses[name.variable] + 1
            found["changes a definition in use"] = is_only and self._uses[name.variable] > 0

        found |= self._habits(start, old, new)
        return {key: float(value) for key, value in found.items() if value}

    def hinted_nats(self, change: Correction) -> float:
        edit = change.edit
        at_cursor = any(edit.start <= at <= edit.end for at in self._hints.cursors)
        return CURSOR_NATS * at_cursor + DIAGNOSTIC_NATS * self._is_flagged(edit)

    def reason(self, change: Correction, features: dict[str, float]) -> str:
        if "typo" in features or "far typo" in features:
            lacks = (
                "is defined nowhere"
                if "old name is undefined" in features
                else "is used nowhere else"
            )
            why = f"`{change.old}` {lacks}"
        elif "mends the syntax" in features:
            why = "that mends a syntax error"
        elif "defines an undefined name" in features:
            why = f"`{change.new}` is used, and defined nowhere"
        elif features.keys() & {"uses an unused variable", "uses an unused parameter"}:
            why = f"`{change.new}` is never used"
        elif self._is_flagged(change.edit):
            why = "the editor reports a problem here"
        elif "new habit" in features and "old habit" not in features:
            why = "other code has it so"
        else:
            why = "that fits the code around it better"
        return f"{change}, as {why}"

    def _habits(self, start: int, old: str, new: str) -> dict[str, float]:
        """Count how often other code has the old unit, and the new, between these neighbours."""
        index = self._index(start)
        index += not old and self._units[index].start < start
        before = self._text_at(index - 2), self._text_at(index - 1)
        after = self._text_at(index + bool(old)), self._text_at(index + bool(old) + 1)
        found = {}
        for side, unit, own in (("old", old, 1), ("new", new, 0)):
            row = (*before, unit, *after) if unit else (*before, *after)
            counts = [self._triples[row[at : at + 3]] - own for at in range(len(row) - 2)]
            found[f"{side} habit"] = math.log1p(max(0, counts[1]))
            found[f"{side} habit before"] = counts[0] > 0
            found[f"{side} habit after"] = counts[-1] > 0
        return found

    def _kind(self, change: Correction, name: Name | None) -> str:
        old, new = change.old, change.new
        if not old or not new:
            what = "a word" if NAME.fullmatch(old + new) or (old + new).isdigit() else "a sign"
            what = "a negation" if old + new in _NEGATIONS else what
            return f"{'adds' if new else 'drops'} {what}"
        if any(old in group and new in group for group in _CONFUSED):
            return "switch" if old.lower() in ("true", "false") else "operator"
        if old.isdigit() and new.isdigit():
            return "off by one" if abs(int(old) - int(new)) == 1 else "number"
        if not (NAME.fullmatch(old) and NAME.fullmatch(new)):
            return "other"
        if not self._is_known(old, 1) and len(new) > 2:
            if one_letter_apart(old, new):
                return "typo"
            if new in self._spellings(old):
                return "far typo"
        if old in self._common and new in self._common:
            return "keyword"
        is_variable = name and name.variable and new in (*self._local_names, *self._undefined)
        return "variable" if is_variable else "other name"

    def _is_beyond_judging(self, unit: Unit, new: str) -> bool:
        """A name of the project's own surprises the model, right or wrong, unless it is a typo."""
        old = unit.text
        if not NAME.fullmatch(old) or old in self._common:
            return False
        name = self._names.get(unit.start)
        is_guess = name and name.role == "definition" and not self._is_known(new, 0)
        return bool(is_guess) or not one_letter_apart(old, new)

    def _starts_a_test(self, unit: Unit) -> bool:
        index = self._index(unit.start) - 1
        return self._text_at(index - (self._text_at(index) == "(")) in _BEFORE_TESTS

    def _variables(self, unit: Unit) -> list[str]:
        name = self._names.get(unit.start)
        if not (self._scopes and name) or name.role == "member":
            return []
        if not (name.variable.is_local if name.variable else not self._is_known(unit.text, 1)):
            return []
        visible = [each.name for each in self._scopes.visible(name)[:MOST_VARIABLES]]
        if name.role == "use":
            return visible
        wanted = [each.text for each in self.units if each.text in self._undefined]
        return wanted[:MOST_VARIABLES] + visible * (self._occurrences[name.variable] > 1)

    def _spellings(self, old: str) -> list[str]:
        """List the names that one which is seen hardly anywhere may be a misspelling of."""
        if not NAME.fullmatch(old) or len(old) < 3 or self._is_known(old, 2):
            return []
        if old not in self._alike:
            rivals = [e for e in self._vocabulary if abs(len(e) - len(old)) <= 2 and e != old]
            near = [each for each in rivals if one_letter_apart(old, each)]
            rivals = [each for each in rivals if each[0] == old[0]]
            self._alike[old] = near[:4] or get_close_matches(old, rivals, 2, cutoff=0.82)
        return self._alike[old]

    @cached_property
    def _first_uses(self) -> set[int]:
        """Where a variable is read for the first time since it was set."""
        found, latest = set(), dict[Variable | None, Name]()
        for each in self._names.values():
            if each.role == "use" and latest.get(each.variable, each).role == "definition":
                found.add(each.start)
            latest[each.variable] = each
        return found

    @cached_property
    def _vocabulary(self) -> list[str]:
        seen = (each for each, _ in self._seen.most_common() if len(each) <= LONGEST_UNIT)
        return list(dict.fromkeys([*filter(NAME.fullmatch, seen), *sorted(self._common)]))

    @cached_property
    def _local_names(self) -> list[str]:
        variables = (each.variable for each in self._names.values() if each.start < self._end)
        return sorted({each.name for each in variables if each and each.is_local})

    @cached_property
    def _unused(self) -> dict[str, str]:
        """The variables and parameters that nothing reads, of those that the selection can see."""
        inside = [each for each in self._names.values() if self._start <= each.start < self._end]
        ends = inside[:1] + inside[-1:] if self._scopes else []
        variables = [each for name in ends if self._scopes for each in self._scopes.visible(name)]
        variables += [each.variable for each in inside if each.variable and each.variable.is_local]
        names = self._names.values()
        parameters = {e.variable for e in names if self._scopes and self._scopes.is_parameter(e)}
        return {
            each.name: "parameter" if each in parameters else "variable"
            for each in variables
            if not self._uses[each] and each.name not in ("self", "cls") and each.name[0] != "_"
        }

    def _is_known(self, name: str, most: int) -> bool:
        return self._seen[name] > most or name in self._common

    def _is_flagged(self, edit: Edit) -> bool:
        return any(
            start <= edit.end and edit.start <= end for start, end in self._hints.diagnostics
        )

    def _may_change(self, unit: Unit) -> bool:
        inside = self._start <= unit.start and unit.end <= self._end
        return inside and unit.text != "§" and len(unit.text) <= LONGEST_UNIT

    def _is_prose(self, start: int, end: int, text: str) -> bool:
        """Tell whether an edit touches a string, a comment or a line end, or could start one."""
        if not self._units or self._comment in text or set(text) & set("\"'`\\§\n"):
            return True
        return start in self._in_prose or bool(set(self._code[start:end]) & set("§\n"))

    def _index(self, at: int) -> int:
        """Return that of the last unit that starts at or before an offset."""
        return max(0, bisect_right(self._units, at, key=lambda each: each.start) - 1)

    def _text_at(self, index: int) -> str:
        return self._units[index].text if 0 <= index < len(self._units) else ""

    def _edit(self, start: int, end: int, text: str) -> Edit:
        return Edit(start - self._start, end - self._start, text)
