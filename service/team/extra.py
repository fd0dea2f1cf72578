"""A team needs libraries that a lone drone does not."""

import sys
from importlib.util import find_spec

from service.errors import BadInputError

_PACKAGES = {"zenoh": "eclipse-zenoh"}


def require(*modules: str) -> None:
    if missing := [_PACKAGES.get(module, module) for module in modules if not find_spec(module)]:
        raise BadInputError(
            f"a team needs more libraries: run `{sys.executable} -m pip install {' '.join(missing)}`"
        )
