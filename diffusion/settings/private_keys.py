"""Finding a private key in a text, whatever the file is called."""

import re

KEY_REACH = 8192
"""How many characters on each side of an edit can join it to make a private key."""


def find_private_key(text: str) -> int | None:
    """Return where a private key starts. A header with no key under it is only a mention."""
    return next((found.start() for form in _KEY_FORMS if (found := form.search(text))), None)


# A line ends in the file, or by an escape in a string, and may be indented or commented out.
_BREAK = r"(?:[ \t]{0,80}+(?:[\r\n]|\\{1,4}[rn])){1,6}+[ \t#/*>;]{0,200}+"
_FIELDS = rf"(?:{_BREAK}[A-Za-z-]{{1,20}}: [^\r\n\\]{{0,200}}+){{0,6}}+"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_WHOLE_LINE = rf"{_BREAK}{_BASE64}{{20}}{_BASE64}{{0,200}}+(?![^\r\n\\\"'])"
_CLOSED_BLOCK = rf"(?:{_BREAK}\w[\w+/=.-]{{0,100}}+){{1,8}}+{_BREAK}-{{4,5}} ?END "
# Code that builds a key puts quotes and calls between its lines, so the key must look random.
_RANDOM_LINE = (
    rf"(?:(?!----).){{0,300}}?(?<![A-Za-z0-9+/])(?={_BASE64}{{60}})"
    rf"(?={_BASE64}{{0,60}}[A-Z]{{2}})(?={_BASE64}{{0,60}}[a-z])"
)
_BODY = rf"{_FIELDS}(?:{_WHOLE_LINE}|{_CLOSED_BLOCK}|{_RANDOM_LINE})"
# Each form starts with plain text, which is what makes the search of a large file quick.
_KEY_FORMS = [
    re.compile(form, re.DOTALL)
    for form in (
        rf"BEGIN [A-Z0-9 ]{{0,40}}(?:PRIVATE|SECRET) KEY(?: BLOCK)? ?-{{4,5}}+{_BODY}",
        rf"Private-Lines: \d{{1,4}}(?:{_BREAK}\w[\w+/=-]{{3,200}}+(?![^\r\n\\])|{_RANDOM_LINE})",
        rf"PuTTY-User-Key-File-\d: [\w@.-]{{1,60}}{_BREAK}Encryption: ",
        r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    )
]
