"""A model file may carry its network's source. That runs unasked only for a user who has trained with it."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path


def remember(sources: dict[str, str]) -> None:
    with suppress(OSError):  # a home that cannot be written to costs the user a flag later, not a study now
        _marker(sources).parent.mkdir(parents=True, exist_ok=True)
        _marker(sources).touch()


def is_trusted(sources: dict[str, str]) -> bool:
    return _marker(sources).exists()


def _marker(sources: dict[str, str]) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state / "sabal" / "trusted-code" / hashlib.sha256(json.dumps(sources, sort_keys=True).encode()).hexdigest()
