"""The conversation of the two sides: lines of JSON over two pipes. While one side waits for an answer, it serves the other."""

from __future__ import annotations

import json
import threading
from typing import Any, NoReturn

from grader_files import Files
from grader_values import MOST_LINKED, CannotCross, Values

MOST_BYTES = 64 << 20


class Link(Values):
    def __init__(self, sign: int, files: Files, reading: int, writing: int) -> None:
        super().__init__(sign)
        self.files = files
        self.reading, self.writing = open(reading, "rb"), open(writing, "wb")  # noqa: SIM115
        self.turn = threading.RLock()
        self.is_decoding = False
        # How many calls are open, in both directions.
        self.calls = 0

    def perform(self, words: list[Any]) -> Any:
        raise NotImplementedError

    def trace(self, error: BaseException) -> Any:
        return ()

    def raised(self, error: BaseException, trace: Any) -> BaseException:
        return error

    def news(self) -> dict[str, Any]:
        """What this side adds to each message."""
        raise NotImplementedError

    def take_news(self, news: dict[str, Any]) -> None:
        raise NotImplementedError

    def give_up(self, error: BaseException) -> NoReturn:
        """The two sides no longer agree on where they are."""
        raise NotImplementedError

    def write(self, line: str) -> None:
        self.writing.write(line.encode() + b"\n")
        self.writing.flush()

    def read(self) -> str:
        line = self.reading.readline(MOST_BYTES * 2)
        if not line.endswith(b"\n"):
            raise EOFError if len(line) < MOST_BYTES else ValueError("it is too long")
        return line.decode()

    def send(self, verb: str, words: list[Any]) -> None:
        """Empties `words`, so that it does not count as holding a container."""
        count = self.count
        is_outermost = self.calls <= 1
        looks = is_outermost or self.linked_size <= MOST_LINKED
        changes: list[Any] = []
        try:
            changes = self.changes() if looks else []
            body = json.dumps([verb, changes, self.encode_all(words, 0), self.news()])
            if len(body) > MOST_BYTES:
                raise CannotCross(f"A value of more than {MOST_BYTES >> 20} MB cannot be passed on.")
        except Exception:
            self.forget_since(count)
            raise
        finally:
            words.clear()
        gone = self.let_go(is_between_calls=is_outermost and verb != "do") if looks else []
        self.write(f"[{body},{gone}]")

    def receive(self) -> tuple[str, list[Any]]:
        try:
            (verb, changes, words, news), gone = json.loads(self.read())
            self.is_decoding = True
            for number, items in changes:
                self.decode_link(self.linked[number][0], number, items, 0)
            words = self.decode_all(words, 0)
            self.take_news(news)
            for number in gone:
                self.unlink(number)
            return verb, words
        except BaseException as error:  # noqa: BLE001
            self.give_up(error)
        finally:
            self.is_decoding = False

    def answer(self, words: list[Any]) -> None:
        self.calls += 1
        try:
            try:
                words[:] = [self.perform(words)]
                self.send("return", words)
            except BaseException as error:  # noqa: BLE001
                self.send_error(error)
        finally:
            self.calls -= 1

    def send_error(self, error: BaseException) -> None:
        try:
            self.send("raise", [error, self.trace(error)])
        except CannotCross as why:
            self.send("raise", [why, self.trace(error)])

    def request(self, *operation: Any) -> Any:
        with self.turn:
            if self.is_decoding:
                raise ValueError("it has an object where plain data belongs")
            self.calls += 1
            try:
                self.send("do", list(operation))
                while True:
                    verb, words = self.receive()
                    if verb == "do":
                        self.answer(words)
                    elif verb == "return":
                        return words[0]
                    elif verb == "raise":
                        raise self.raised(*words)
            finally:
                self.calls -= 1
