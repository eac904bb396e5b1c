"""Let the rest of the program follow an engine's build, which takes minutes on a Jetson."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Follower = Callable[[str], None]

# Each is handed the words for the progress several times a second, on the thread that asked for the engine.
FOLLOWERS: list[Follower] = []


@contextmanager
def following_builds(follower: Follower) -> Iterator[None]:
    FOLLOWERS.append(follower)
    try:
        yield
    finally:
        FOLLOWERS.remove(follower)


def tell_followers(words: str) -> None:
    for follower in FOLLOWERS:
        follower(words)
