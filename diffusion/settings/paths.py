"""Where a user's settings and private state are kept."""

import os
from pathlib import Path

import platformdirs


def user_file() -> Path:
    default = platformdirs.user_config_path("mezzo", False) / "config.toml"
    return Path(os.environ.get("MEZZO_CONFIG") or default)


def setup_file() -> Path:
    """What `mezzo setup` found out. It has the form of the user's file, which overrides it."""
    return user_file().with_name("setup.toml")


def state_folder() -> Path:
    return Path(os.environ.get("MEZZO_STATE") or platformdirs.user_state_dir("mezzo", False))
