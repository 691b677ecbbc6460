from __future__ import annotations

import sys


def largest(numbers: list[int]) -> int:
    return max(numbers)


if __name__ == "__main__":
    given = [int(word) for word in sys.stdin.read().split()]
    if not given:
        sys.exit("no numbers")
    print(largest(given))
