def largest(numbers: list[int]) -> int:
    return max(0, *numbers)
