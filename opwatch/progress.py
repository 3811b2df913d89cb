"""Progress lines for a person: to stderr, and to a file when a parent command is relaying them."""

import os
import sys

RELAY_VARIABLE = "OPWATCH_PROGRESS_FILE"


def say(text: str) -> None:
    line = "".join(char if char.isprintable() else " " for char in text)
    print(line, file=sys.stderr, flush=True)
    if relay := os.environ.get(RELAY_VARIABLE):
        with open(relay, "a", encoding="utf-8") as file:
            print(line, file=file)
