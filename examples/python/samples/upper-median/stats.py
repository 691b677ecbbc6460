def mean(numbers: list[float]) -> float:
    return sum(numbers) / len(numbers)


def median(numbers: list[float]) -> float:
    ordered = sorted(numbers)
    return ordered[len(ordered) // 2]


if __name__ == "__main__":
    data = [float(word) for word in input().split()]
    print("mean", mean(data))
    print("median", median(data))
