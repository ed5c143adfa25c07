"""From a caller's seed to the key of a counter-based generator."""

from typing import Any

from tilesparse.api.checks.arguments import check_count
from tilesparse.formats.scoring import KEY_HALF

_PRIMES = (2**31 - 1, 2**31 - 19)


def key_of(seed: Any) -> int | None:
    """62 bits, both of whose halves differ widely between neighbouring seeds. `torch.compile` can follow it."""
    if seed is None:
        return None
    number = seed if type(seed) is int and 0 <= seed < 2**63 else check_count(seed, "seed", 0, 2**64 - 1)
    low, high = ((number % prime * 1_583_458_089 + 784_588_716) % prime for prime in _PRIMES)
    return high * KEY_HALF + low
