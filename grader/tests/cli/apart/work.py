"""A student's module that does what first courses ask for."""

import collections
import dataclasses
import enum
import json
import random
import sys
import threading

stock = {}
Pair = collections.namedtuple("Pair", "left right")


class Overdrawn(ValueError):
    def __init__(self, missing):
        super().__init__(f"{missing} short")
        self.missing = missing


class Colour(enum.Enum):
    RED = 1


class Stack(list):
    def push(self, item):
        self.append(item)


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int

    def __mul__(self, factor):
        return Point(self.x * factor, self.y * factor)


class Account:
    """Holds money."""

    opened = 0

    def __init__(self, history=None):
        self.history = [] if history is None else history
        Account.opened += 1

    def take(self, amount):
        if amount > sum(self.history):
            raise Overdrawn(amount - sum(self.history))
        self.history.append(-amount)

    def __len__(self):
        return len(self.history)

    def __contains__(self, amount):
        return amount in self.history

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        return kind is KeyError


class Savings(Account):
    pass


def same(value):
    return value


def apply(function, *arguments, **named):
    return function(*arguments, **named)


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def grow(nested):
    nested["list"].append(1)
    nested["list"][0].add(2)


def squares(count):
    for number in range(count):
        yield number * number


async def later(value):
    return value


def count(name):
    return stock[name]


def greet():
    print("Hello,", input("Name? "))
    print("done", file=sys.stderr)


def total_of_input():
    return sum(int(line) for line in sys.stdin)


def roll():
    return random.randint(1, 6)


def twice_rolled():
    return 2 * roll()


def shout(source, target):
    with open(source) as reading, open(target, "w") as writing:
        writing.write(reading.read().upper())


def parse(text):
    return json.loads(text)


def scale(array):
    array *= 2
    return array.sum()


def add_column(frame):
    frame["c"] = frame["a"] * 2


if __name__ == "__main__":
    print(sys.argv[1], total_of_input())
