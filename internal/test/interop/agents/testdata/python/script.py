"""What the test programs share: the calls that the model makes, and the log of what really ran.

A program runs in its test's folder, as `PROGRAM start` or `PROGRAM resume`.
"""

import json
import sys
from pathlib import Path

starting = sys.argv[1] == "start"
prompt = "Please refund my two orders."
saved = Path("saved")


def calls_after(results: int) -> list[dict[str, str]]:
    """The calls that follow this many tool results: none once the script has ended."""
    made = 0
    for turn in json.loads(Path("script.json").read_bytes()):
        if made == results:
            return list(turn)
        made += len(turn)
    return []


def lookup(order: int, amount: int) -> str:
    """Look an order up."""
    return _perform("lookup", order, amount)


def refund(order: int, amount: int) -> str:
    """Refund an order."""
    return _perform("refund", order, amount)


def _perform(name: str, order: int, amount: int) -> str:
    with open("ran.log", "a") as log:
        log.write(f"{name} {order} {amount}\n")
    return f"{name} of {order} done"
