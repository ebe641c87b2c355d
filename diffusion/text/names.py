"""The names around a cursor: which are known, and which the next lines lack."""

import re
from collections.abc import Callable

from diffusion.text.place import Place

REACH = 500
"""How many characters after the cursor may lack a name."""
_NAME = re.compile(r"[^\W\d]\w*")
# A name that is called may be built in, and one that is assigned or declared needs nothing earlier.
_PROVIDED_AFTER = re.compile(r"\(|\.\w+\(|::|!|[\w, ]*\)? ?(=(?!=)|:=|=>|(in|of)\b)")
_PROVIDED_BEFORE = re.compile(
    r"(\.|->|::|@|\b(as|def|class|import|from|except|raise|new|let|const|var|local|mut) "
    r"|lambda[\w, ]*)$"
)
_BUILT_IN = {"int", "str", "float", "list", "dict", "bool", "tuple", "len", "self"}


class Names:
    """The word that is being typed does not count as one of them."""

    def __init__(self, place: Place, is_word: Callable[[str], bool]) -> None:
        self._is_word = is_word
        self._start = re.split(r"\W", place.line_start)[-1]
        self._end = re.split(r"\W", place.line_end)[0]
        before = place.prefix.removesuffix(self._start)
        after = place.suffix.removeprefix(self._end)
        self._known = set(_NAME.findall(f"{before} {after}"))
        self._needed = set(_NAME.findall(after[:400])) - set(_NAME.findall(before))

        in_code = place.syntax.identifiers()
        seen = set(_NAME.findall(re.sub(r'(?s)""".*?"""|\'\'\'.*?\'\'\'', "", before)))
        self.unbound: set[str] = set()
        """The variables that the next lines read, and that nothing above has set."""
        self.wanted: list[str] = []
        """Those in order, and also any whose methods are called, which may well be built in."""
        # What a function sets is of no use below it.
        reach = place.function_end(f"{place.missing_indent}x{after[:REACH]}") or REACH
        for found in _NAME.finditer(after, 0, reach):
            name = found[0]
            if name in in_code and name not in seen | _BUILT_IN:
                rest = after[found.end() :].partition("\n")[0]
                provided = (
                    _PROVIDED_AFTER.match(after, found.end())
                    or _PROVIDED_BEFORE.search(after[: found.start()][-30:])
                    or re.search(rf"\bfor [\w, ]*\b{name}\b", rest)
                )
                if not provided:
                    self.unbound.add(name)
                if not provided or (provided[0].startswith(".") and provided.end() > found.end()):
                    self.wanted.append(name)
            seen.add(name)

    def missing(self, fill: str) -> int:
        """Count the variables that the next lines read, and that nothing would have set.

        One that the fill makes up by running into the suffix's first letters counts twice.
        """
        used = self._used(fill)
        joined = self._end and used and used[-1] != self._end and used[-1].endswith(self._end)
        made_up = joined and used[-1] not in self._known and not self._is_word(used[-1])
        return len(self.unbound - set(used)) + 2 * bool(made_up)

    def features(self, fill: str) -> dict[str, float]:
        return {
            "unknown name": sum(name not in self._known for name in self._used(fill)),
            "needed name": len(self._needed & set(_NAME.findall(fill))),
            "missing name": self.missing(fill),
        }

    def _used(self, fill: str) -> list[str]:
        return _NAME.findall(self._start + fill + self._end)
