"""Things for a running bench to do later."""

from collections.abc import Callable


class Agenda:
    def __init__(self) -> None:
        self._items: list[tuple[float, Callable[[], None]]] = []

    def add(self, due_s: float, action: Callable[[], None]) -> None:
        self._items.append((due_s, action))

    def run(self, now_s: float) -> None:
        due = [action for due_s, action in self._items if due_s <= now_s]
        self._items = [item for item in self._items if item[0] > now_s]
        for action in due:
            action()
