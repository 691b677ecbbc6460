def mean(numbers: list[float]) -> float:
    return sum(numbers) / len(numbers)


def median(numbers: list[float]) -> float:
    ordered = sorted(numbers)
    return mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])


if __name__ == "__main__":
    data = [float(word) for word in input().split()]
    print("mean", mean(data))
    print("median", median(data))
