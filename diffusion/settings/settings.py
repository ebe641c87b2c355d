"""Typed settings, and who may set which."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from diffusion.api import Device, Effort, EngineSpec, Family, Precision
from diffusion.errors import MezzoError
from diffusion.models import catalogue, checkpoint, choice
from diffusion.settings.addresses import is_private
from diffusion.settings.paths import setup_file, state_folder, user_file
from diffusion.settings.protection import ProtectionPolicy, compile_rules


class Stated(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """What a source of settings can state."""

    model: str = "auto"
    adapter: str = "auto"
    family: Family = "auto"
    frozen_models: tuple[str, ...] = ()
    device: Device = "auto"
    precision: Precision = "auto"
    idle_minutes: Annotated[float, msgspec.Meta(gt=0, le=10080)] = 30
    remote: str = ""
    remote_key: Annotated[str, msgspec.Meta(pattern=r"^[!-~]*\Z")] = ""
    remote_certificate: str = ""
    secret_files: tuple[str, ...] = ()
    not_secret: tuple[str, ...] = ()
    enabled: bool = True
    effort: Effort = "medium"
    manual_only: bool = False
    use_project: bool = True
    next_edits: bool = True
    languages: dict[str, bool] = {}
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.remote and not is_private(self.remote):
            raise ValueError("use https://, or http://localhost through an SSH tunnel")
        # A relative path would be looked up in whichever project is open.
        if not (self.model == "auto" or catalogue.hub_name(self.model) or _is_absolute(self.model)):
            raise ValueError("use a name from `mezzo models`, or the absolute path of a folder")
        if self.adapter not in ("auto", "none") and not _is_absolute(self.adapter):
            raise ValueError("use auto, none, or the absolute path of a file")
        if self.remote_certificate and not os.path.isabs(self.remote_certificate):
            raise ValueError("use an absolute path")
        if not all(map(_is_absolute, self.not_secret)):
            raise ValueError("use absolute paths, since a bare name would exempt it in any project")
        compile_rules(self.exclude)
        compile_rules(self.secret_files, anywhere=True)


class Settings(Stated, frozen=True):
    """All the sources, combined."""

    other_exclusions: tuple[tuple[str, ...], ...] = ()
    """The `exclude` list of each source after the first that has one."""
    fault: str = ""
    """What to fix before any file is read or any engine is used."""

    def check(self) -> None:
        if self.fault:
            raise MezzoError(self.fault)

    def policy(self, roots: Sequence[str] = ()) -> ProtectionPolicy:
        self.check()
        return ProtectionPolicy(
            config_file=user_file(),
            state_folder=state_folder(),
            secret_files=self.secret_files,
            exclusions=(self.exclude, *self.other_exclusions),
            not_secret=self.not_secret,
            roots=roots,
        )

    def allows(self, language: str) -> bool:
        return _allows(self.languages, language)

    def spec(self) -> EngineSpec:
        self.check()
        model = choice.first_on_disk(self.models())
        frozen = model in (catalogue.hub_name(name) or name for name in self.frozen_models)
        return EngineSpec(model, self.device, self.precision, self._adapter, self.family, frozen)

    def models(self) -> list[str]:
        """List the models that would do, best first. The others stand in until it is downloaded."""
        if self.model == "auto":
            return choice.wanted(self._adapter, self.family)
        return [checkpoint.resolve(self.model)]

    @property
    def _adapter(self) -> str:
        if _is_absolute(self.adapter):
            return os.path.realpath(os.path.expanduser(self.adapter))
        return self.adapter

    def engine(self) -> tuple[str, ...]:
        """Return all that decides which engine is used."""
        if self.remote:
            return (self.remote, self.remote_key, self.remote_certificate)
        model = catalogue.hub_name(self.model) or self.model
        return (model, self.adapter, self.family, self.device, self.precision, *self.frozen_models)


def _is_absolute(path: str) -> bool:
    return os.path.isabs(os.path.expanduser(path))


def _allows(languages: Mapping[str, bool], language: str) -> bool:
    return languages.get(language, languages.get("*", True))


PROJECT_SETTINGS = frozenset(
    {"enabled", "effort", "manualOnly", "useProject", "nextEdits", "languages", "exclude"}
)
"""The only ones taken from a source that a repository's own files may feed."""
LAUNCH_SETTINGS = PROJECT_SETTINGS | {
    "model",
    "adapter",
    "family",
    "device",
    "precision",
    "idleMinutes",
}
"""Those taken from the editor's launch options. What could leak code is left to the user's file."""
NAMES = frozenset(field.encode_name for field in msgspec.structs.fields(Stated))
PROTECTIONS = frozenset(
    {"enabled", "manualOnly", "useProject", "languages", "exclude", "secretFiles"}
)
REMOTE_SETTINGS = frozenset({"remote", "remoteKey", "remoteCertificate"})


@dataclass(frozen=True)
class Source:
    """Settings from an editor."""

    place: str
    values: Mapping[str, Any]
    allowed: frozenset[str]
    shared: bool = False
    """Whether a repository may have written it, in which case it can only add protection."""


def combine(own: Iterable[Mapping[str, Any]], *others: Source) -> tuple[Settings, list[str]]:
    """Lay each source over the last, and report each bad value by name.

    Most are just left out. One that was to protect code, or to say where it goes, is a fault.
    """
    accepted: dict[str, Any] = {}
    exclusions, problems, faults = [], [], []
    for source in [*(Source(str(user_file()), each, NAMES) for each in own), *others]:
        for name, value in source.values.items():
            if value is None:
                continue
            if name not in source.allowed and name in NAMES:
                if accepted.get(name) != value:
                    problems.append(f"the editor may not set {name}; set it in {user_file()}")
                if name != "secretFiles":
                    continue
                # It still says which files someone wants left alone.
                name = "exclude"
            if name in ("exclude", "languages") and value in ([], {}):
                # Lua spells an empty list and an empty table alike.
                continue
            if problem := _problem(name, value):
                meant = _meant(name, value, source)
                if meant in PROTECTIONS | (REMOTE_SETTINGS & source.allowed):
                    faults.append((meant, f"in {source.place}, {problem}"))
                else:
                    problems.append(f"in {source.place}, {problem}, so it is ignored")
            elif name == "exclude":
                exclusions.append(tuple(value))
            else:
                accepted[name] = _overlay(name, accepted.get(name), value, source.shared)
        if source.allowed == NAMES and source.values.get("remote") == "":
            # The engine on this machine is asked for, so a remote one's settings do not matter.
            faults = [each for each in faults if each[0] not in REMOTE_SETTINGS]
    stops = [as_fault(problem) for _, problem in faults]
    derived = {
        "exclude": exclusions[0] if exclusions else (),
        "otherExclusions": exclusions[1:],
        "fault": stops[0] if stops else "",
    }
    return msgspec.convert(accepted | derived, Settings), stops + problems


def as_fault(problem: str) -> str:
    return f"{problem}; nothing is read or sent until that is fixed"


def _problem(name: str, value: object) -> str | None:
    if name not in NAMES:
        nearest = _nearest(name)
        return f"there is no setting {name!r}" + (f" (is it {nearest}?)" if nearest else "")
    try:
        msgspec.convert({name: value}, Stated)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        return f"the setting {name} is wrong ({error})"
    return None


def _meant(name: str, value: object, source: Source) -> str | None:
    """Guess at a misspelt name. A list or a table in the user's file is likely to protect files."""
    is_collection = source.allowed == NAMES and isinstance(value, list | dict)
    return _nearest(name) or ("exclude" if is_collection else None)


def _nearest(name: str) -> str | None:
    names = {each.lower(): each for each in NAMES}
    return next((names[each] for each in difflib.get_close_matches(name.lower(), names)), None)


def _overlay(name: str, old: Any, new: Any, shared: bool) -> Any:
    if old is None:
        return new
    if name == "languages" and shared:
        return {each: _allows(old, each) and _allows(new, each) for each in old | new}
    if name == "languages":
        # What was off stays off unless it is named, and `"*" = false` covers what was on.
        return {each: on for each, on in old.items() if not on or _allows(new, "*")} | new
    if name in ("enabled", "useProject", "nextEdits") and shared:
        return old and new
    if name == "manualOnly" and shared:
        return old or new
    return new


def read_user_file() -> dict[str, Any]:
    return read_toml(setup_file()) | read_toml(user_file())


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        # A link that leads nowhere stands for settings that are out of reach, not for none.
        links = (each for each in (file, file.parent) if os.path.islink(each))
        if isinstance(error, FileNotFoundError) and all(map(os.path.exists, links)):
            return {}
        raise MezzoError(f"cannot read {file} as UTF-8 TOML: {error}") from error
