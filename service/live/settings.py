"""Where the live page is served."""

from typing import Annotated

from msgspec import Meta

from service.toml_file import Table


class LiveSettings(Table, frozen=True):
    enabled: bool = True
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"  # anyone who can reach it sees the cameras
    port: Annotated[int, Meta(ge=0, le=65535)] = 8780  # 0 takes any that is free
