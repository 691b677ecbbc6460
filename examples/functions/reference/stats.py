from __future__ import annotations


def mean(numbers: list[float]) -> float:
    if not numbers:
        raise ValueError("no numbers")
    return sum(numbers) / len(numbers)


def largest(numbers: list[float]) -> float:
    return max(numbers)


def tally(words: list[str]) -> dict[str, int]:
    return {word: words.count(word) for word in words}
