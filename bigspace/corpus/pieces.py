"""Cleaning a document's text and cutting it into the pieces that spaCy sees, by its content alone."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

LONG_PARAGRAPH = 10_000  # characters; spaCy needs about 3 kB of memory for each
MAX_TOKEN = 1000  # characters without a space; spaCy's tokenizer takes time in the square of their number

BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
SENTENCE_AT_LINE_END = re.compile(r"[.!?][\"')\]]?[^\S\n]*\n")
LAST_SENTENCE_END = re.compile(r".*(?:[.!?][\"'”)\]]? (?![a-z])|[。！？])", re.DOTALL)
# Sorting a run of combining marks takes time in the square of its length.
MANY_MARKS = re.compile(r"([^\x00-\x7f\w]{100})")
LONG_RUN = re.compile(rf"(?<![^ ])[^ ]{{{MAX_TOKEN + 1},}}")
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,20}m")  # left by a terminal
# Spellings of one text that must not become different words.
REPLACEMENTS = {"\u2019": "'", "\u2018": "'", "\u00ad": "", "\ufeff": "", "\u2060": "", "\u200b": " ", "\x00": " "}


def normalize(text: str) -> str:
    """NFC, straight apostrophes, \\n for line ends, and no invisible characters inside words."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = COLOUR_CODE.sub("", text)
    for old, new in REPLACEMENTS.items():
        if old in text:
            text = text.replace(old, new)
    if text.isascii():
        return text
    return "".join([unicodedata.normalize("NFC", part) for part in MANY_MARKS.split(text)])


def paragraphs(text: str, *, by_line: bool) -> Iterator[list[str]]:
    """Each paragraph of normalised `text` as its pieces, with every run of white space as one space."""
    for paragraph in text.split("\n") if by_line else BLANK_LINE.split(text):
        if len(paragraph) <= LONG_PARAGRAPH:
            pieces = [" ".join(paragraph.split())]
        else:
            pieces = [piece for run in _runs_of_lines(paragraph) for piece in _bounded(run)]
        if any(pieces):
            yield pieces


def cut_long_runs(piece: str) -> list[str]:
    """The piece in parts, none of which has over MAX_TOKEN characters in a row without a space."""
    runs = LONG_RUN.finditer(piece) if len(piece) > MAX_TOKEN else ()
    cuts = [0, *(cut for run in runs for cut in range(run.start() + MAX_TOKEN, run.end(), MAX_TOKEN)), len(piece)]
    return [piece[start:end] for start, end in pairwise(cuts)]


def _runs_of_lines(paragraph: str) -> Iterator[str]:
    """Cuts where a line ends a sentence, which a shard can tell without seeing the paragraph's start."""
    start = 0
    for found in SENTENCE_AT_LINE_END.finditer(paragraph):
        yield paragraph[start : found.end()]
        start = found.end()
    yield paragraph[start:]


def _bounded(text: str) -> Iterator[str]:
    """Pieces of at most LONG_PARAGRAPH characters that end with a sentence, or failing that with a word."""
    start, rest = 0, ""
    while start < len(text) or rest:
        # White space is folded a window at a time: a list of all words would dwarf the text.
        while len(rest) <= LONG_PARAGRAPH and start < len(text):
            rest = re.sub(r"\s+", " ", rest + text[start : start + LONG_PARAGRAPH]).lstrip()
            start += LONG_PARAGRAPH
        end = len(rest)
        if end > LONG_PARAGRAPH:
            sentence = LAST_SENTENCE_END.match(rest, 0, LONG_PARAGRAPH)
            end = sentence.end() if sentence else rest.rfind(" ", 0, LONG_PARAGRAPH) + 1 or LONG_PARAGRAPH
        if end:
            yield rest[:end]
        rest = rest[end:].lstrip()
