from __future__ import annotations


def mean(numbers: list[float]) -> float:
    return sum(numbers) / len(numbers)


def largest(numbers: list[float]) -> None:
    print(max(numbers))


def tally(words: list[str]) -> dict[str, int]:
    return {word: words.count(word) for word in words}
