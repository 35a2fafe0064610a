"""Finding numbers, dates, times, measures and URLs. The words in the patterns are English."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.counting.tokens import Tokens

_DIGITS = r"[-+−]?[.,]?\d+(?:[.,/]\d+)*"
_UNITS = (
    r"%|percent|[kcmµ]?m[²³23]?|[km]?g|m?l|mi|ft|yd|lbs?|oz|ha|mph|km/h|kph|[kmg]?hz|[kmgt]b|[kmg]wh?|°[cf]?|"
    r"(?:kilo|centi|milli)?(?:met(?:er|re)|gram|lit(?:er|re))s?|miles?|foot|feet|inch(?:es)?|yards?|pounds?|"
    r"ounces?|ton(?:ne)?s?|acres?|hectares?|gallons?|degrees?|dollars?|euros?|cents?"
)
# Each token becomes the letter of the first pattern that it matches whole, or else "_".
LETTERS = {
    "U": r"(?i)(?:[a-z][a-z0-9+]*://|www\.)\S+|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|[\w.-]+\.(?:com|org|net|edu|gov)(?:/\S*)?",
    "D": r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-](?:\d\d)?\d\d|\d{3}0s",
    "T": r"(?i)\d\d?(?::\d\d){1,2}(?:[ap]\.?m\.?)?|\d\d?[ap]\.?m\.?",
    "y": r"1\d{3}|20\d\d",
    "d": r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?",
    "n": rf"{_DIGITS}|\d+(?:st|nd|rd|th)|(?i:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|"
    r"(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)",
    "s": r"(?i)hundred|thousand|[mb]illion|trillion",
    "M": rf"(?i){_DIGITS}(?:{_UNITS})|\p{{Sc}}{_DIGITS}",
    "m": r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sept?|September|"
    r"Oct(?:ober)?|(?:Nov|Dec)(?:ember)?)\.?",
    "a": r"(?i)[ap]\.?m\.?|o'clock",
    "u": rf"(?i){_UNITS}",
    "c": r"(?:US)?\p{Sc}",
    "o": "of",
    ",": ",",
    "-": "-",
}
# Sequences of those letters, in order of precedence.
CLASSES = {
    "url": "U",
    "date": "D|y-d-d|do?m(?:,?y)?|md(?:,?y)?|m,?y",
    "time": "Ta?|da",
    "measure": "M|c[ydn]s*|[ydn]s*-?u+",
    "number": "[ydns]s*",
}


def _letters(forms: pa.Array) -> np.ndarray:
    letters = np.full(len(forms), ord("_"), np.uint8)
    for letter, pattern in reversed(LETTERS.items()):
        letters[np.asarray(pc.match_substring_regex(forms, f"^(?:{pattern})$"))] = ord(letter)
    return letters


def find_classes(tokens: Tokens, wanted: Sequence[str]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Where each match starts and stops, and its tag."""
    sentence_starts = tokens.starts("sentence")[:-1]
    text = np.insert(tokens.text("form").each(_letters), sentence_starts, ord(" ")).tobytes()
    pattern = "|".join(f"(?P<{name}>{letters})" for name, letters in CLASSES.items() if name in wanted)
    matches = list(re.finditer(f"(?=[^_ ])(?:{pattern})".encode(), text))
    spans = np.array([match.span() for match in matches], np.int64).reshape(-1, 2)
    spans -= np.searchsorted(sentence_starts + np.arange(len(sentence_starts)), spans[:, :1])
    return spans[:, 0], spans[:, 1], [f"<{match.lastgroup}>" for match in matches]
