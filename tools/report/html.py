"""Writes the report's one file."""

from pathlib import Path

import msgspec
from plotly.offline import get_plotlyjs

from service.errors import BadInputError
from service.pages import page
from service.recording.reader import Log
from tools.report.story import Story


def write_report(log: Path, out: Path) -> None:
    html = page("report", msgspec.json.encode(Story(Log(log)).data()), (get_plotlyjs(),))
    try:
        out.write_text(html, encoding="utf-8")
    except OSError as error:
        raise BadInputError(f"{out}: cannot be written: {error.strerror}") from None
