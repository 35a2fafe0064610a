"""Reading vectors in the formats of word2vec, GloVe and fastText, and storing them as a space."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO
from uuid import uuid4

import numpy as np

from bigspace import __version__
from bigspace.errors import BigspaceError
from bigspace.store.arrays import create_array, write_array, write_group, write_rows, write_table
from bigspace.store.location import Location, Path
from bigspace.store.space import SIGNATURE, SpaceStore
from bigspace.store.tables import open_file

# These formats end a word at white space and have no escapes, so Unicode's pictures stand in for it.
PICTURES = {" ": "␣", "\t": "␉", "\n": "␊", "\r": "␍", "\v": "␋", "\f": "␌"}
_ESCAPES = str.maketrans(PICTURES | {sign: f"␛{sign}" for sign in [*PICTURES.values(), "␛"]})
_ESCAPES_BUT_SPACE = {code: text for code, text in _ESCAPES.items() if code != ord(" ")}
_ORIGINALS = {chr(code): chr(code) for code in _ESCAPES} | {text: chr(code) for code, text in _ESCAPES.items()}
_ESCAPED = re.compile("␛?[␣␉␊␍␋␌␛]")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)")
FASTTEXT_MODEL = (793712314).to_bytes(4, "little")


def escape(word: str, *, spaces: bool = True) -> str:
    return word.translate(_ESCAPES if spaces else _ESCAPES_BUT_SPACE)


def unescape(word: str) -> str:
    return _ESCAPED.sub(lambda found: _ORIGINALS[found[0]], word)


class _Reader:
    """Yields each word, and its numbers as they stand in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_file(path) as file:
            start = file.read(2**20)
        if start.startswith(FASTTEXT_MODEL):
            raise BigspaceError(f"{path} is a whole fastText model. Import the .vec file that goes with it.")
        first, _, rest = start.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
        if b"\r" in first.strip():
            raise BigspaceError(f"{path} ends its lines with carriage returns alone. Save it with Unix line ends.")
        fields = first.split()
        self.count = int(fields[0]) if len(fields) == 2 and all(map(bytes.isdigit, fields)) else None
        if self.count is None:
            # A word may end in a number, as "Apollo 11" does, and so the shortest line decides.
            self.dim = (
                min(self._numbers_in(line) for line in [first, *rest.split(b"\n")[:-1][:100]] if line.strip())
                if fields
                else 0
            )
        else:
            self.dim = int(fields[1])
        if not self.dim:
            raise BigspaceError(
                f"{path} is not in the format of word2vec, GloVe or fastText: a word, then its numbers."
            )
        payload = rest.lstrip().partition(b" ")[2][: 4 * self.dim]
        is_text = self._numbers_in(rest.lstrip().partition(b"\n")[0]) >= self.dim
        self.binary = self.count is not None and not is_text and bool(re.search(rb"[^\s -~]", payload))

    @staticmethod
    def _numbers_in(line: bytes) -> int:
        fields = line.split()[:0:-1]
        return next((i for i, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        with open_file(self.path) as file:
            lines = (text for line in iter(file.readline, b"") if (text := line.removeprefix(b"\xef\xbb\xbf").strip()))
            if self.count is not None:
                next(lines)
            yield from self._binary(file) if self.binary else map(self._text, lines)

    def _text(self, line: bytes) -> tuple[bytes, bytes]:
        if line.count(b" ") == self.dim and b"\t" not in line and b"  " not in line:
            word, _, numbers = line.partition(b" ")
            return word, numbers
        word, *fields = line.rsplit(None, self.dim)
        if len(fields) < self.dim or b"." in word.rpartition(b" ")[2] * bool(self._numbers_in(word)):
            raise BigspaceError(
                f"{self.path}: the line {line[:40].decode(errors='replace')!r}... does not have {self.dim} numbers."
            )
        return word, b" ".join(fields)

    def _binary(self, file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
        size, rest = 4 * self.dim, b""
        while more := file.read(2**22):
            data, start = rest + more, 0
            while 0 <= (end := data.find(b" ", start)) < len(data) - size:
                yield data[start:end].lstrip(b"\n"), data[end + 1 : end + 1 + size]
                start = end + 1 + size
            rest = data[start:]

    def vectors(self, numbers: list[bytes]) -> np.ndarray:
        try:
            if self.binary:
                vectors = np.frombuffer(b"".join(numbers), "<f4").reshape(-1, self.dim)
            else:
                vectors = np.loadtxt(numbers, np.float32, comments=None, ndmin=2)
        except ValueError as error:
            raise BigspaceError(f"{self.path} has a vector that is not {self.dim} numbers: {error}") from None
        if not np.isfinite(vectors).all():
            raise BigspaceError(f"{self.path} has a vector with NaN or infinity in it. Remove that word.")
        return vectors


def store_vectors(path: Path, output: Location, limit: int | None = None) -> None:
    reader, earlier = _Reader(path), SpaceStore.for_writing(output)
    if set(earlier.stages) - {"import"}:
        raise BigspaceError(f"{output} is a space built from a corpus, so it is left alone. Choose another output.")
    try:
        listed = [unescape(word.decode()) for word, _ in islice(reader, limit)]
    except UnicodeDecodeError as error:
        raise BigspaceError(f"{path} has the word {error.object[:40]!r}, which is not UTF-8.") from None
    if not listed or (reader.count not in (None, len(listed)) and len(listed) != limit):
        raise BigspaceError(f"{path} announces {reader.count} vectors but has {len(listed)}. Is it complete?")
    first_place = dict(zip(reversed(listed), range(len(listed) - 1, -1, -1), strict=True))
    words = np.array(list(dict.fromkeys(listed)), object)
    area = earlier.staging_area(f"import-{uuid4().hex}")
    records = zip(range(len(listed)), listed, reader, strict=False)
    numbers = (payload for place, word, (_, payload) in records if first_place[word] == place)
    step = create_array(area / "vectors/vectors", (len(words), reader.dim), np.float32, ["word", "dim"])
    for start in range(0, len(words), step):
        write_rows(area / "vectors/vectors", start, reader.vectors(list(islice(numbers, step))))
    write_array(area / "vectors/word", words, ["word"])
    write_group(area / "vectors")
    write_table(area / "terms", {"word": words})
    repeats = len(listed) - len(words)
    record = {"fingerprint": area.name, "groups": ["terms", "vectors"], "terms": len(words), "dim": reader.dim}
    record |= {
        "source": Location.of(path).url,
        "notes": [f"{repeats} repeated words keep their first vector."] * bool(repeats),
    }
    attributes = SIGNATURE | {"stages": {}, "config": {}, "versions": {"bigspace": __version__}}
    SpaceStore(output, attributes).with_stage("import", record, area).publish()
