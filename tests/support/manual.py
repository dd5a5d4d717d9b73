"""Runs a page of the manual in psql, and compares what it prints. docs/contributing.md has the notation."""

import contextlib
import os
import re
import subprocess
from dataclasses import dataclass

from sandboxlib.system import REPO
from support.client import Message

FILES = [*REPO.glob("README*.md"), *REPO.glob("docs/**/*.md")]
PAGES = {str(file.relative_to(REPO)).removeprefix("docs/"): file for file in sorted(FILES)}

_BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
_END = "the example has ended"
_COMPLAINTS = ("ERROR:", "WARNING:", "FATAL:", "invalid command", "no rows returned")
# What Greenplum adds to PostgreSQL's output, and what a broker that has just started may.
_NOISE = re.compile(
    r"^NOTICE:  Table doesn't have 'DISTRIBUTED BY'.*\n(HINT:.*\n)?"
    r"| +\((seg\d|entry db|\w+\.c:).*\)$"
    r"|^WARNING:  trouble with Kafka server.*\n",
    re.MULTILINE,
)


@dataclass
class Example:
    language: str
    # The words after the language, as in "topic=orders" or "superuser".
    marks: dict
    text: str
    output: str


def examples(page):
    found = [
        Example(language, dict(mark.partition("=")[::2] for mark in marks.split()), text, output)
        for language, marks, text, output in _BLOCK.findall(PAGES[page].read_text())
    ]
    return [example for example in found if example.language == "sql" or "topic" in example.marks]


def messages(example):
    """A line is a value or, with the mark "keyed", KEY|VALUE. An empty value is a tombstone."""
    lines = example.text.splitlines()
    if "whole" in example.marks:
        return [example.text]
    if "keyed" not in example.marks:
        return lines
    return [Message(value.strip() or None, key.strip()) for key, value in (x.split("|", 1) for x in lines)]


def _lines(text):
    """Without the padding and the rules of psql's tables."""
    lines = (re.sub(r" *\| *", "|", " ".join(line.split())) for line in text.splitlines())
    return [line for line in lines if line and not re.fullmatch(r"[-+]{3,}", line)]


def is_as_shown(printed, shown):
    """The page shows the end of what is printed, and "..." for any text. Nothing before it may complain."""
    wanted = _lines(shown)
    left_out = tuple(label for label in ("DETAIL:", "HINT:", "CONTEXT:") if label not in shown)
    found = [line for line in _lines(printed) if not line.startswith(left_out)]
    start = len(found) - len(wanted)
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in wanted)
    return (
        start >= 0
        and all(map(re.fullmatch, patterns, found[start:]))
        and not any(line.startswith(_COMPLAINTS) for line in found[:start])
    )


@contextlib.contextmanager
def psql(database, dbname):
    """Gives a function that types into one session, and returns what psql prints."""
    environment = os.environ | database.installation.environment | database.environment
    environment |= {"PGDATABASE": dbname, "PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"}
    command = [database.installation.bin / "psql", "--no-psqlrc", "--quiet", "--pset=footer=off"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, encoding="utf-8", **pipes) as process:

        def run(text):
            print(f"{text}\n;\n\\echo {_END}", file=process.stdin, flush=True)
            printed = ""
            while (line := process.stdout.readline()) != f"{_END}\n":
                assert line, f"psql has ended: {printed}"
                printed += line
            return _NOISE.sub("", printed)

        try:
            yield run
        finally:
            process.kill()
