"""How long work tells its caller how far it is, as a share from 0 to 1."""

from collections.abc import Callable

OnProgress = Callable[[float], None]


def unwatched(share: float) -> None:
    pass
