"""The one policy on which files are never read, indexed or sent."""

import fnmatch
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from diffusion.settings.private_keys import find_private_key

SECRET_FILES = (
    *(".env*", "*.env", ".dev.vars*", "*.tfvars", "*.tfvars.json", "*.tfstate*"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.gpg", "*.asc"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "ssh_host_*_key"),
    *("credentials", "credentials.*", "*credentials*.json", ".git-credentials", "client_secret*"),
    *("secrets", "secrets.*", ".secrets*", "*.secret", "*.secrets", "service-account*.json"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".authinfo", ".my.cnf"),
    *("kubeconfig", "*.kubeconfig", ".s3cfg", ".vault-token"),
)
SECRET_FILES_BY_FOLDER = (".docker/config.json", "gh/hosts.yml", "mezzo/config.toml", "mezzo/key")
HOME_SECRET_FOLDERS = (".ssh", ".aws", ".azure", ".gnupg", ".kube", ".password-store")
SECRET_FOLDERS = (*HOME_SECRET_FOLDERS, "secrets", ".secrets", ".credentials", ".env", ".envs")
PROJECT_MARKERS = (".git", ".hg", "pyproject.toml", "package.json", "go.mod", "Cargo.toml")


class ProtectionPolicy:
    """Says why a file is protected. It keeps what it learns of folders and links, which may
    change, so make one for each request or each walk of a project."""

    def __init__(
        self,
        *,
        config_file: Path,
        state_folder: Path,
        secret_files: tuple[str, ...] = (),
        exclusions: Iterable[tuple[str, ...]] = (),
        not_secret: Iterable[str] = (),
        roots: Sequence[str] = (),
    ) -> None:
        """Each list of `exclusions` stands alone, so that none can lift another."""
        self._config_file = config_file
        self._secret_rules = compile_rules(secret_files, anywhere=True)
        self._exclusions = [compile_rules(patterns) for patterns in exclusions if patterns]
        home = [os.path.expanduser(f"~/{name}") for name in HOME_SECRET_FOLDERS]
        self._links = links = _Links(known=[*roots, *home])
        self._roots = {each for root in roots for each in links.spellings(root)}
        self._config = {each.lower() for each in links.spellings(str(config_file.absolute()))}
        self._state = links.real(str(state_folder.absolute())).lower()
        # The last name is not followed, so an exempt file that becomes a link exempts nothing.
        named = (Path(os.path.expanduser(each)) for each in not_secret)
        self._exempt = {os.path.join(links.real(str(each.parent)), each.name) for each in named}
        self._folders: dict[str, _Folder] = {}

    def path_reason(self, path: str) -> str | None:
        """Judge a file by its absolute path, without opening it. Ask this before reading."""
        spellings = self._links.spellings(path)
        if not spellings:
            return "its path has too many links or folders to follow"
        for spelling in spellings:
            parent, name = os.path.split(spelling)
            folder, names = self._folder(parent), _originals(name)
            if spellings[-1] not in self._exempt and (found := self._secret(folder, names)):
                return self._explain(spellings[-1], folder, *found)
            for rules in self._exclusions:
                if matched := _match(rules, folder, names, len(folder.ancestors) + 1):
                    return (
                        f"it matches {_quote(matched[0])} in the setting exclude; "
                        "to use it, change that pattern"
                    )
        return None

    def text_reason(self, path: str, text: str) -> str | None:
        """Judge a file by what has just been read from it."""
        return None if find_private_key(text) is None else self.key_reason(path)

    def key_reason(self, path: str | None) -> str | None:
        return self.secret_reason(path, "it holds a private key, and secrets are never read")

    def secret_reason(self, path: str | None, cause: str) -> str | None:
        """Protect a file for a cause that the caller has found, unless it is exempt."""
        if path is None:
            return cause
        real = self._links.real(path)
        return None if real in self._exempt else f"{cause}; {self._way_out(real)}"

    def _secret(self, folder: "_Folder", names: list[str]) -> tuple[str, int] | None:
        """Return the cause, and how many levels above the file it lies."""
        parent = os.path.basename(folder.ancestors[0])
        for name in names:
            if _SECRET_FILE.match(name) or _SECRET_FILE_BY_FOLDER.match(f"{parent}/{name}"):
                return f"files named {_quote(name)} may hold secrets", 0
            if os.path.join(folder.ancestors[0], name).lower() in self._config:
                return "Mezzo's own settings may hold secrets", 0
        if matched := _match(self._secret_rules, folder, names, folder.exempt_level):
            return f"it matches {_quote(matched[0])} in the setting secretFiles", matched[1]
        if level := folder.secret_level:
            where = _quote(folder.ancestors[level - 1])
            return f"it is under {where}, a folder that may hold secrets", level
        return None

    def _explain(self, real: str, folder: "_Folder", cause: str, level: int) -> str:
        reason = f"{cause}; {self._way_out(real)}"
        if not level:
            return reason
        # The project is the narrower exemption where it lies within the folder at fault.
        wider = folder.ancestors[min(level, folder.project_level or level) - 1]
        return f"{reason}, or add {_quote(self._links.real(wider))} for that whole folder"

    def _way_out(self, real: str) -> str:
        return f"to exempt it, add {_quote(real)} to the list notSecret in {self._config_file}"

    def _folder(self, path: str) -> "_Folder":
        if path not in self._folders:
            self._folders[path] = self._survey(path)
        return self._folders[path]

    def _survey(self, path: str) -> "_Folder":
        ancestors = [path, *map(str, PurePath(path).parents)]
        levels = dict(enumerate(ancestors, 1))
        real = {level: self._links.real(each) for level, each in levels.items()}
        exempt = next((n for n in levels if real[n] in self._exempt), len(levels) + 1)
        names = [_originals(name) for name in PurePath(path).as_posix().split("/") if name]
        secret = [
            n for n, each in enumerate(names[::-1], 1) if any(map(_SECRET_FOLDER.match, each))
        ]
        secret += [n for n in levels if real[n].lower() == self._state]

        # A pattern may have been written for any folder from the editor's root up to the top of
        # the repository, or for a project below that root. With no root, every folder may be it.
        roots = [n for n, each in levels.items() if each in self._roots]
        markers = {n: self._links.markers(each) for n, each in levels.items()}
        projects = [n for n in levels if markers[n]]
        top = max((n for n in levels if ".git" in markers[n]), default=len(levels))
        anchors = {*roots, *projects, *range(min(roots, default=1), top + 1)}
        project = min(roots or projects, default=0)

        def prefix(level: int, index: int) -> str:
            return "".join(f"{each[index]}/" for each in names[max(0, len(names) + 1 - level) :])

        whole = {prefix(len(names) + 1, index) for index in (0, -1)}
        return _Folder(
            ancestors,
            whole=whole,
            anchored=whole | {prefix(level, index) for level in anchors for index in (0, -1)},
            in_project=prefix(project, 0),
            project_level=project,
            exempt_level=exempt,
            secret_level=min((level for level in secret if level < exempt), default=0),
        )


@dataclass(frozen=True, slots=True)
class _Folder:
    """What holds for all the files of a folder. Level 1 is the folder, and 2 its parent."""

    ancestors: list[str]
    whole: set[str]
    """Its path from the top, as it is and without any marks of a backup."""
    anchored: set[str]
    """Its paths from each folder that a pattern may have been written for."""
    in_project: str
    project_level: int
    exempt_level: int
    secret_level: int


class _Links:
    """Follows links one at a time, since any name on the way may be the protected one."""

    def __init__(self, known: Iterable[str]) -> None:
        """A file under the target of a `known` folder also goes by that folder's names."""
        self._aliases: dict[str, list[str]] = {}
        self._folders: dict[str, list[str]] = {}
        self._markers: dict[str, list[str]] = {}
        for spellings in [self.spellings(each) for each in known]:
            if len(spellings) > 1:
                self._aliases.setdefault(spellings[-1], []).extend(spellings[:-1])
        if self._aliases:
            self._folders.clear()

    def spellings(self, path: str) -> list[str]:
        """Return the paths that lead to a file, the real one last, or none for a loop."""
        try:
            return self._follow(path)
        except RecursionError:
            return []

    def real(self, path: str) -> str:
        return (self._folders.get(path) or self.spellings(path) or [path])[-1]

    def markers(self, folder: str) -> list[str]:
        if folder not in self._markers:
            found = [name for name in PROJECT_MARKERS if os.path.exists(f"{folder}/{name}")]
            self._markers[folder] = found
        return self._markers[folder]

    def _follow(self, path: str) -> list[str]:
        parent, name = os.path.split(path)
        if parent == path:
            return [path if os.path.splitdrive(path)[0] else os.sep]
        if parent not in self._folders:
            self._folders[parent] = self._follow(parent)
        above = self._folders[parent]
        if name in ("", os.curdir):
            return above
        if name == os.pardir:
            return [os.path.dirname(each) for each in above if not os.path.islink(each)]
        found = [os.path.join(each, name) for each in above]
        try:
            target = os.readlink(found[-1])
        except (OSError, ValueError):
            return [*self._aliases.get(found[-1], ()), *found]
        found += self._follow(os.path.join(above[-1], target))
        return list(dict.fromkeys(found[::-1]))[::-1]


# A star that another follows need never backtrack. If it may, *a*a*a… takes exponential time.
_INNER_STAR = re.compile(r"\[\^/\]\*((?:\[\^/\](?!\*)|[^/])*?)(?=\[\^/\]\*)")


@dataclass(frozen=True)
class Rule:
    pattern: str
    expression: re.Pattern[str]
    protects: bool
    anchored: bool


@lru_cache(maxsize=16)
def compile_rules(patterns: tuple[str, ...], anywhere: bool = False) -> tuple[Rule, ...]:
    """Compile .gitignore patterns, or raise a ValueError that names the bad one.

    With `anywhere`, only a leading slash anchors a pattern, and a trailing one means nothing.
    """
    rules = []
    for pattern in filter(str.strip, patterns):
        sign = "!" if pattern.startswith("!") else ""
        glob = unicodedata.normalize("NFC", pattern.removeprefix(sign))
        if glob.startswith("~/"):
            glob = Path.home().as_posix() + glob[1:]
        if anywhere:
            glob = PurePath(glob).as_posix()
            glob = glob if glob.startswith("/") else f"**/{glob}"
        elif glob.startswith("./"):
            glob = glob[1:]
        try:
            source, protects = GitIgnoreBasicPattern.pattern_to_regex(sign + glob)
            if source is None:
                continue
            source = _INNER_STAR.sub(r"(?>[^/]*?\1)", source)
            source = source if source.startswith("^") else f".*{source}"
            # Ignoring case would narrow a class such as [!a-z], so that is tried both ways.
            exact = f"|{source}" if "[" in glob else ""
            expression = re.compile(f"(?i:{source}){exact}" if protects else source, re.DOTALL)
        except (ValueError, re.error):
            raise ValueError(f"{_quote(pattern)} is not a .gitignore pattern") from None
        anchored = "/" in glob.rstrip("/ ") and not glob.startswith("**/")
        rules.append(Rule(pattern, expression, bool(protects), anchored))
    return tuple(rules)


def _match(
    rules: Sequence[Rule], folder: _Folder, names: list[str], below: int
) -> tuple[str, int] | None:
    """Return the last pattern that matches below a level, and that level, unless a `!` lifts it."""
    for rule in reversed(rules):
        if not rule.protects:
            # Protection is read as widely as it may be meant, and its exceptions as narrowly.
            if rule.expression.match(folder.in_project + names[0]):
                return None
            continue
        levels = [
            0 if found.end() == len(path) else path.count("/", found.end()) + 1
            for prefix in (folder.anchored if rule.anchored else folder.whole)
            for name in names
            if (found := rule.expression.match(path := prefix + name))
        ]
        if levels and min(levels) < below:
            return rule.pattern, min(levels)
    return None


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)


_SECRET_FILE = _any_of(SECRET_FILES)
_SECRET_FILE_BY_FOLDER = _any_of(SECRET_FILES_BY_FOLDER)
_SECRET_FOLDER = _any_of(SECRET_FOLDERS)

_BACKUP_MARK = re.compile(
    r"""
      (?: \.~[\d.]+~ | \.un~ | [~\#\s] | \.\d+ | [-_.]\d{4}-?\d\d-?\d\d[-_.:t\d]{0,20}
        | [-_.](?:tmp|temp|new|save|saved|disabled|prev)\d*
        | \.(?:sw[a-p]|kate-swp|rej|bk|bkp|bck|dpkg-\w+|rpm\w+|pacnew|pacsave|gz|bz2|xz|zst)
      ) \Z
    | (?: [-_.](?:bak|backup|old|orig|original|copy)(?:[-_]?\d+)? | _(?:base|local|remote)_\d+
        | (?:\ -)?\ copy(?:\ \d+)? | \ \d+ | \ ?\([^()]{0,80}(?:copy[^()]{0,80}|\d)\)
      ) (?=\.|\Z)
    | \A (?: \.*\# | \._ | copy\ of\ | %.*% | !.*! )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_NAME = 255


def _originals(name: str) -> list[str]:
    """Return a name, and then those of the files that it may be a backup or a swap file of."""
    names = [unicodedata.normalize("NFC", name)]
    while len(name) <= _LONGEST_NAME:
        shorter = _BACKUP_MARK.sub("", names[-1])
        if shorter in ("", names[-1]):
            break
        names.append(shorter)
    # Vim hides a swap file behind a dot.
    bare = [each.lstrip(".") for each in names[1:] if each.startswith(".")]
    return [names[0], *bare, *(f".{each}" for each in bare), *names[1:]]


def _quote(text: str) -> str:
    """Spell a string so that it can be pasted into TOML."""
    return json.dumps(text, ensure_ascii=False)
