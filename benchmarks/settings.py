"""The settings of `tilesparse bench`, and those that only development needs."""

from dataclasses import dataclass

from tilesparse.cli.bench import settings


@dataclass(frozen=True)
class Settings(settings.Settings):
    values: str = "random"  # or "pattern" or "gcn"
    against: tuple[str, ...] = ()  # strategies, "unordered" or "tuned": plans to time beside the measured one
    parts: int = 8  # or ranks
