"""Builds the live page and the flight report, which share their style and their map, as single files."""

import base64
import hashlib
from pathlib import Path
from string import Template

_FOLDER = Path(__file__).parent


def page(name: str, data_json: bytes = b"null", libraries: tuple[str, ...] = ()) -> str:
    """The page may run only its own scripts and load nothing from elsewhere, whatever is in the data."""
    scripts = [*libraries, _read("common.js") + _read("map.js") + _read("team.js") + _read(f"{name}.js")]
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in scripts)
    return Template(_read("frame.html")).substitute(
        allowed_scripts=" ".join(f"'sha256-{digest}'" for digest in digests),
        style=_read("style.css"),
        body=_read(f"{name}.html"),
        data=data_json.decode().replace("<", "\\u003c"),
        scripts="".join(f"<script>{each}</script>" for each in scripts),
    )


def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")
