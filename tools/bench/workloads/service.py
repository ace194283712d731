"""Answers made-up requests for ever, through much of the standard library."""

import csv
import email
import html.parser
import io
import itertools
import json
import logging
import sqlite3
import statistics
import textwrap
import urllib.parse
from decimal import Decimal
from email.message import EmailMessage

WARM_UP = 20
logging.basicConfig(filename="/dev/null", level=logging.INFO)
log = logging.getLogger("shop")
database = sqlite3.connect(":memory:")
database.execute("create table items (name, price)")
database.executemany("insert into items values (?, ?)", ((f"item {n}", n) for n in range(200)))


def find_items(address: str) -> list[tuple[str, int]]:
    query = urllib.parse.parse_qs(urllib.parse.urlsplit(address).query)
    return list(database.execute("select * from items where price >= ?", [int(query["from"][0])]))


def render(items: list[tuple[str, int]]) -> str:
    page = "".join(f"<li title='{html.escape(name)}'>{price}</li>" for name, price in items)
    html.parser.HTMLParser().feed(page)
    return textwrap.fill(page)


def mail_receipt(items: list[tuple[str, int]], page: str) -> bytes:
    table, message = io.StringIO(), EmailMessage()
    csv.writer(table).writerows(items)
    message["Subject"] = f"{statistics.mean(Decimal(price) for _, price in items)} an item"
    message["To"] = "Customer <customer@example.com>"
    message.set_content(page)
    message.add_attachment(table.getvalue(), filename="items.csv")
    return message.as_bytes()


def answer(address: str) -> str:
    items = find_items(address)
    receipt = email.message_from_bytes(mail_receipt(items, render(items)))
    log.info("%s: %s", address, receipt["Subject"])
    return json.dumps(items, indent=1)


for number in itertools.count():
    answer(f"/checkout?from={number % 100}")
    if number == WARM_UP:
        print("started", flush=True)
