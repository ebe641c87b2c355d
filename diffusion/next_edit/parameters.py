"""Following a parameter that was added, removed or moved, through the calls and the docstring."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from diffusion.api import Edit
from diffusion.next_edit.documentation import entry
from diffusion.next_edit.files import File, NextEdit
from diffusion.next_edit.history import Change
from diffusion.text.calls import SELVES, Argument, Call, Parameter, Signature
from diffusion.text.place import indent_of

LATEST = 24
"""A signature is followed while its change is among so many of the latest."""
_HEADER = re.compile(
    r"\b(def|func|function|fn)\b|=>|^\s*(?!if|for|while|switch|return|await)\w[\w\s*&<>:]*\((.*\{)?\s*$|^\w.*\("
)


def is_distinctive(name: str) -> bool:
    """Tell whether a member's name is unlikely to be that of some library's member too."""
    return bool(re.search(r"_|[a-z][A-Z]", name)) and not name.endswith("__")


def calls_of(signature: Signature, home: File, file: File) -> Iterator[Call]:
    """Yield the calls in a file that can be told to be of a function in `home`."""
    if not file.parsed or not home.parsed:
        return
    module, (start, end) = PurePosixPath(home.name).stem, signature.container
    rivals = sum(each.name == signature.name for each in file.parsed.signatures) > (file is home)
    is_shared = (
        file is home or module in file.text or file.language.name in ("go", "c", "cpp", "java")
    )
    for call in (each for each in file.parsed.calls if each.name == signature.name and is_shared):
        is_near = file is home and start <= call.brackets[0] < end
        if signature.is_method:
            is_own = call.receiver in SELVES or (
                file.language.name in ("java", "cpp") and not call.receiver
            )
            anywhere = call.receiver and not rivals and is_distinctive(call.name)
            if (is_own and is_near) or anywhere:
                yield call
        elif call.receiver in ("", module) and not rivals and (is_near or file is not home):
            yield call


def follow(file: File, others: Sequence[File]) -> Iterator[NextEdit]:
    # Parsing a long file is the most of what a request costs.
    if not any(_may_be_in_a_signature(file, each) for each in file.changes[-LATEST:]):
        return
    for new in file.parsed.signatures if file.parsed else ():
        first, last = map(file.row, new.brackets)
        causes = [each for each in file.changes if each.start <= last and each.stop > first]
        is_new = any(not each.old and each.start <= first for each in causes)
        if (
            is_new
            or not any(each in file.changes[-LATEST:] for each in causes)
            or not (parsed := file.without(causes).parsed)
        ):
            continue
        same = (e for e in parsed.signatures if e.name == new.name and e.span[0] == new.span[0])
        if (old := next(same, None)) and not new.is_variadic:
            yield from _Followed(file, old, new, causes).candidates(others)


def _may_be_in_a_signature(file: File, change: Change) -> bool:
    depth = len(indent_of((change.new or change.old)[0]))
    rows = reversed(range(max(0, change.start - 30), change.start))
    row = next(
        (n for n in rows if len(indent_of(file.lines[n])) < depth and file.lines[n].strip()), 0
    )
    if file.lines[row].rstrip().endswith(("(", ",")) and _HEADER.search(file.lines[row]):
        return not any(not each.old and each.start <= row < each.stop for each in file.changes)
    lists = ["".join(re.findall(r"\(.*", "\n".join(each))) for each in (change.old, change.new)]
    return (
        bool(change.old and change.new and _HEADER.search(change.new[0])) and lists[0] != lists[1]
    )


class _Followed:
    def __init__(
        self, file: File, old: Signature, new: Signature, causes: Sequence[Change]
    ) -> None:
        self._file, self._old, self._new, self._causes = file, old, new, causes
        self._olds, self._news = ([each.name for each in e.parameters] for e in (old, new))
        self._added = [each for each in new.parameters if each.name not in self._olds]
        self._removed = [each for each in self._olds if each not in self._news]

    def candidates(self, others: Sequence[File]) -> Iterator[NextEdit]:
        # One that comes while another goes is a rename, or cannot be told from one.
        if self._olds == self._news or (self._added and self._removed):
            return
        yield from self._documentation()
        yield from self._passed_on()
        for file in (self._file, *others):
            for call in calls_of(self._new, self._file, file):
                if not self._is_done(file, call) and (candidate := self._call(file, call)):
                    yield candidate

    def _is_done(self, file: File, call: Call) -> bool:
        first, last = map(file.row, call.brackets)
        since = min(each.time for each in self._causes)
        later = [
            e
            for e in file.changes
            if e.time > since and e.start <= last and e.stop >= first + bool(e.new)
        ]
        # Two calls may share a line, and only one that was edited is done.
        written = call.name + file.text[slice(*call.brackets)]
        return bool(later) and "".join(written.split()) not in "".join(
            file.without(later).text.split()
        )

    def _call(self, file: File, call: Call) -> NextEdit | None:
        text, by_place = file.text, [each for each in call.arguments if not each.keyword]
        given = dict(zip(self._olds, by_place, strict=False)) | {
            e.keyword: e for e in call.arguments if e.keyword
        }
        needed = {each.name for each in self._old.parameters if not each.is_optional}
        fits = len(by_place) <= len(self._olds) and given.keys() <= set(self._olds)
        if not fits or (
            not needed <= given.keys() and file.language.name not in ("javascript", "lua")
        ):
            return None
        positional, named, stand_in, gap = list[str](), list[str](), "", False
        for parameter in self._new.parameters:
            if argument := given.get(parameter.name):
                value = text[argument.start : argument.end]
            elif parameter in self._added and (known := self._value(file, call, parameter)):
                value = known
            elif parameter in self._added and not parameter.is_optional:
                value = stand_in = parameter.name
            else:
                gap = True
                continue
            by_name = gap or parameter.by_name_only or (not argument and parameter.is_optional)
            if argument and argument.keyword:
                gap = True
            elif not by_name or (file.language.name != "python" and not gap):
                positional.append(value)
            elif file.language.name == "python":
                named.append(f"{parameter.name}={value}")
                gap = True
            else:
                return None
        kept = [
            text[e.start : e.end] for e in call.arguments if e.keyword and e.keyword in self._news
        ]
        return self._with_arguments(file, call, [*positional, *kept, *named], stand_in)

    def _value(self, file: File, call: Call, parameter: Parameter) -> str | None:
        """Return a variable of the caller's that has the parameter's name."""
        assert file.parsed
        return parameter.name if file.parsed.is_visible(parameter.name, call.brackets[0]) else None

    def _passed_on(self) -> Iterator[NextEdit]:
        """A new parameter goes on to the calls, in its function, of others that have it too."""
        file, (start, end) = self._file, self._new.span
        assert file.parsed
        for callee in (each for each in file.parsed.signatures if each != self._new):
            for index, parameter in enumerate(callee.parameters):
                if parameter.name not in (each.name for each in self._added):
                    continue
                for call in (
                    e for e in calls_of(callee, file, file) if start <= e.brackets[0] < end
                ):
                    texts = [file.text[each.start : each.end] for each in call.arguments]
                    count = sum(not each.keyword for each in call.arguments)
                    if count > index or any(e.keyword == parameter.name for e in call.arguments):
                        continue
                    by_place = count == len(texts) == index and not parameter.by_name_only
                    if file.language.name == "python" and (parameter.is_optional or not by_place):
                        texts.append(f"{parameter.name}={parameter.name}")
                    elif by_place:
                        texts.append(parameter.name)
                    if found := self._with_arguments(file, call, texts, ""):
                        yield found

    def _with_arguments(
        self, file: File, call: Call, texts: list[str], stand_in: str
    ) -> NextEdit | None:
        """The call keeps its layout. One with comments among its arguments is left alone."""
        text, (start, end) = file.text, call.brackets
        arguments = call.arguments or [Argument("", start + 1, start + 1)]
        gaps = [text[a.end : b.start] for a, b in pairwise(arguments)]
        if texts == [text[e.start : e.end] for e in call.arguments] or "".join(gaps).strip(
            ", \t\n"
        ):
            return None
        lead = text[start + 1 : arguments[0].start]
        usual = (
            gaps[-1]
            if gaps
            else f",\n{indent_of(lead.rpartition(chr(10))[2])}"
            if "\n" in lead
            else ", "
        )
        gaps += [usual] * len(texts)
        joined = "".join(gap + each for gap, each in zip(["", *gaps], texts, strict=False))
        span = (arguments[0].start, arguments[-1].end) if texts else (start + 1, end - 1)
        holes = list(re.finditer(rf"\b{re.escape(stand_in)}\b", joined)) if stand_in else []
        return NextEdit(
            file, Edit(*span, joined), self._causes, hole=holes[-1].span() if holes else None
        )

    def _documentation(self) -> Iterator[NextEdit]:
        file = self._file
        entries = {n: e for n in {*self._olds, *self._news} if (e := entry(file, self._new, n))}
        for name in filter(entries.__contains__, self._removed):
            yield NextEdit(file, Edit(entries[name].start, entries[name].end, ""), self._causes)
        for name in (each.name for each in self._added if entries and each.name not in entries):
            earlier = [entries[e] for e in self._news[: self._news.index(name)] if e in entries]
            like = earlier[-1] if earlier else min(entries.values())
            at, line = (
                like.end if earlier else like.start,
                like.before_name + name + like.after_name,
            )
            yield NextEdit(
                file, Edit(at, at, line + "\n"), self._causes, hole=(len(line), len(line))
            )
        ordered = [entries[each] for each in self._news if each in entries]
        places = sorted(ordered)
        if not (self._added or self._removed) and ordered != places:
            between = [file.text[a.end : b.start] for a, b in pairwise(places)]
            text = "".join(
                gap + file.text[e.start : e.end]
                for gap, e in zip(["", *between], ordered, strict=True)
            )
            yield NextEdit(file, Edit(places[0].start, places[-1].end, text), self._causes)
