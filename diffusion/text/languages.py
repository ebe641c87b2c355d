"""The one table of what Mezzo knows about each programming language."""

from dataclasses import dataclass
from pathlib import PurePath

from diffusion.text import predefined


@dataclass(frozen=True, eq=False)
class Delimiter:
    """How a string or a comment starts and ends."""

    opener: str
    """A regular expression."""
    closer: str
    """Literal text, in which \\1 stands for the opener's first group."""
    multiline: bool = False
    escape: str | None = r"\\[\s\S]"
    """A regular expression for what the closer is not looked for in."""
    interpolation: str | None = None
    """What starts code inside the string, up to a closing brace."""


@dataclass(frozen=True, eq=False)
class Language:
    names: tuple[str, ...]
    """Its language ids and file endings, the usual id first."""
    delimiters: tuple[Delimiter, ...]
    """Where two start at the same place, the first wins."""
    line_comment: str = "//"
    grammar: tuple[str, str] | None = None
    """The tree-sitter package, less `tree_sitter_`, and the function in it."""
    builtins: str = predefined.KEYWORDS
    """The names that need no definition, separated by space."""
    unpaired: str | None = None
    """A regular expression for code whose brackets and quotes have no partner."""
    prose: bool = False
    """Whether all of its text is like a comment's."""
    tabs: bool = False
    """Whether it is indented with tabs, whatever the file has so far."""
    semicolons: bool = True
    """Whether statements may end in one by custom."""

    @property
    def name(self) -> str:
        return self.names[0]


def language_of(name: str | None) -> Language:
    """Look up a language id or a file name. An unknown one gets the rules that most share."""
    return _BY_NAME.get(PurePath(name or "").name.lower().rpartition(".")[2], UNKNOWN)


def _line(opener: str) -> Delimiter:
    return Delimiter(opener, "\n", escape=None)


def _raw(opener: str, closer: str) -> Delimiter:
    return Delimiter(opener, closer, multiline=True, escape=None)


_PREFIX = r"(?<!\w)(?:[rRbBfFuUL]{1,2}|u8)?"
_DOUBLE = Delimiter(rf'(?:{_PREFIX})?"', '"')
# After any other word it is an apostrophe, a prime or a digit separator.
_SINGLE = Delimiter(f"{_PREFIX}'", "'")
_QUOTES = (_DOUBLE, _SINGLE)
_TRIPLE = Delimiter(rf"(?:{_PREFIX})?(\"\"\"|''')", r"\1", multiline=True)
_LONG_DOUBLE = Delimiter('"', '"', multiline=True)
_TEMPLATE = Delimiter("`", "`", multiline=True, interpolation="${")
_REGEX = Delimiter(
    r"(?<![\w)\]</*])/(?![\s*/=>]|\Z)", "/", escape=r"\\.|\[(?:\\.|[^\]\\\n]){0,80}\]"
)
_BLOCK = _raw(r"/\*", "*/")
# After a colon, two slashes are part of a URL.
_SLASHES = (_line("(?<!:)//"), _BLOCK)
_HASH = _line(r"(?<!\S)#")
_C = (*_SLASHES, *_QUOTES)
_JAVASCRIPT = (*_C, _TEMPLATE, _REGEX)

UNKNOWN = Language(
    ("",),
    # In some languages these signs are operators, which stand between other things than these.
    (_line(r"(?<!\S)#(?=\s)|(?:^[ \t]*|(?<=[;{},]) +)//"), _BLOCK, _TRIPLE, *_QUOTES, _TEMPLATE),
    unpaired=r"[&<]'\w+(?![\w'])",
)
LANGUAGES = (
    Language(
        ("python", "py", "pyi", "pyw"),
        (_line("#"), _TRIPLE, *_QUOTES),
        "#",
        ("python", "language"),
        builtins=predefined.PYTHON,
        semicolons=False,
    ),
    Language(
        ("javascript", "javascriptreact", "js", "jsx", "mjs", "cjs"),
        _JAVASCRIPT,
        grammar=("javascript", "language"),
        builtins=predefined.JAVASCRIPT,
    ),
    Language(
        ("typescript", "ts", "mts", "cts"),
        _JAVASCRIPT,
        grammar=("typescript", "language_typescript"),
        builtins=predefined.TYPESCRIPT,
    ),
    Language(
        ("typescriptreact", "tsx"),
        _JAVASCRIPT,
        grammar=("typescript", "language_tsx"),
        builtins=predefined.TYPESCRIPT,
    ),
    Language(
        ("go",),
        (*_C, _raw("`", "`")),
        grammar=("go", "language"),
        builtins=predefined.GO,
        tabs=True,
        semicolons=False,
    ),
    Language(
        ("rust", "rs"),
        (
            *_SLASHES,
            _raw(r'(?<!\w)b?r(#*)"', r'"\1'),
            _LONG_DOUBLE,
            # A lifetime or a label has no closing quote.
            Delimiter(r"'(?![^\W\d]\w*(?![\w']))", "'"),
        ),
        grammar=("rust", "language"),
        builtins=predefined.RUST,
    ),
    Language(("c", "h"), _C, grammar=("c", "language"), builtins=predefined.C),
    Language(
        ("cpp", "cc", "cxx", "hpp", "hh"),
        (_raw(r'(?<!\w)R"(\w*)\(', r')\1"'), *_C),
        grammar=("cpp", "language"),
        builtins=predefined.CPP,
    ),
    Language(("java",), (_TRIPLE, *_C), grammar=("java", "language"), builtins=predefined.JAVA),
    Language(
        ("lua",),
        (_raw(r"(?:--)?\[(=*)\[", r"]\1]"), _line("--"), _DOUBLE, Delimiter("'", "'")),
        "--",
        ("lua", "language"),
        builtins=predefined.LUA,
        semicolons=False,
    ),
    Language(
        ("csharp", "cs", "kotlin", "kt", "swift", "scala", "dart", "groovy", "zig"), (_TRIPLE, *_C)
    ),
    Language(("php",), (_line(r"(?<!\S)#(?!\[)"), *_C)),
    Language(("css", "scss", "less", "json", "jsonc"), _C),
    Language(
        ("shellscript", "sh", "bash", "zsh"),
        (_HASH, _LONG_DOUBLE, _raw(r"(?<![^\W_]{3})'", "'"), Delimiter("`", "`")),
        "#",
        unpaired=r"\\.|^[ \t]*[^\s()#|]+(?: ?\| ?[^\s()|]+)*\)",
    ),
    Language(
        ("ruby", "rb", "perl", "pl", "r", "julia", "jl", "elixir", "ex", "exs", "toml"),
        (_HASH, _TRIPLE, *_QUOTES),
        "#",
    ),
    Language(("make", "makefile", "gnumakefile", "mk"), (_HASH, *_QUOTES), "#", tabs=True),
    Language(("sql",), (_line("--"), _BLOCK, _DOUBLE, _raw(f"{_PREFIX}'", "'")), "--"),
    Language(("haskell", "hs", "elm"), (_line("--"), _raw(r"\{-", "-}"), _DOUBLE), "--"),
    Language(
        ("lisp", "clojure", "clj", "scheme", "scm", "racket", "rkt", "el"),
        (_line(";"), _LONG_DOUBLE),
        ";",
        unpaired=r"\\.",
    ),
    Language(("yaml", "yml", "dockerfile"), (_HASH, *_QUOTES), "#", prose=True),
    Language(
        ("markdown", "md", "plaintext", "text", "txt", "rst", "restructuredtext", "gitcommit"),
        (),
        prose=True,
    ),
    Language(("html", "xml"), (_raw("<!--", "-->"), Delimiter('(?<==)"', '"')), prose=True),
    Language(("latex", "tex"), (_line(r"(?<!\\)%"),), "%", prose=True),
)
_BY_NAME = {name: language for language in LANGUAGES for name in language.names}
