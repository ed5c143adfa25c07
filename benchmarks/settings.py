"""The settings of `tilesparse bench`, and those that only development needs."""

from dataclasses import dataclass

from tilesparse.cli.bench import settings


@dataclass(frozen=True)
class Settings(settings.Settings):
    values: str = "random"  # or "pattern" or "gcn"
    against: tuple[str, ...] = ()  # strategies, "unordered", "tuned" or "repeated": to time beside the measured plan
    parts: int = 8  # or ranks
