"""A text file as blocks of whole lines in UTF-8, and the way its cells are separated."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from fedfair.data.names import column_key
from fedfair.data.reading.files import DataFile
from fedfair.data.reading.limits import MAX_ROW_BYTES, file_fault

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 64 << 10
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"]
_ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "cp949"]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    escapechar: str | None = None
    aligned: bool = False  # whether a run of spaces is one separator

    def rows(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        # The csv module's limit is the process's own, and a dropped column may hold anything.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        padded = self.delimiter != " " or self.aligned
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            escapechar=self.escapechar,
            skipinitialspace=padded,
            strict=strict,
        )

    def line(self, cells: list[str]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, escapechar=self.escapechar).writerow(cells)
        return text.getvalue().encode(errors="surrogateescape")

    def fits(self, lines: bytes) -> bool:
        """Whether every quote is where this dialect allows one."""
        try:
            list(self.rows(io.StringIO(lines.decode(errors="replace"), newline=""), strict=True))
        except csv.Error:
            return False
        return True


def find_dialect(head: bytes, expect: Sequence[str]) -> Dialect:
    lines = head[: head.find(b"\n", _SAMPLE_BYTES) + 1 or None].replace(b"\0", b"").splitlines()
    sample = b"\n".join([line for line in lines if line][:60]).decode(errors="replace")
    marks = [mark for mark in _DELIMITERS if mark in sample] or [","]
    delimiter = marks[0] if len(marks) == 1 else _most_consistent(sample, marks)
    if spaced := _spaced(sample, delimiter, expect):
        return spaced
    dialects = Dialect(delimiter), Dialect(delimiter, "\\")  # Spark and MySQL write \" for ""
    text = b"\n".join(lines)
    return dialects[b'\\"' in text and [each.fits(text) for each in dialects] == [False, True]]


def _spaced(sample: str, rival: str, expect: Sequence[str]) -> Dialect | None:
    """Spaces are common within cells, so they separate them only where nothing else does."""
    lines = sample[:MAX_ROW_BYTES].split("\n")

    def evenness(dialect: Dialect) -> float:
        widths = Counter(map(len, dialect.rows(lines)))
        return max((widths[width] for width in widths if width > 1), default=0) / widths.total()

    unquoted = re.sub('"[^"]*"', "", sample)
    commas_in_numbers = rival == "," and not re.search(r"(?<!\d),|,(?!\d)", unquoted)
    one_column = column_key(lines[0]) in map(column_key, expect)
    if one_column or (evenness(Dialect(rival)) >= 0.5 and not commas_in_numbers):
        return None
    runs = any(line.startswith(" ") or "  " in line for line in lines)
    best = max([Dialect(" ", aligned=True)] * runs + [Dialect(" ")], key=evenness)
    return best if evenness(best) > 0.6 else None


def _most_consistent(sample: str, marks: list[str]) -> str:
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = {mark: SimpleDialect(mark, '"', "") for mark in marks}
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(marks, key=lambda mark: scores[dialects[mark]].Q or 0)


def line_blocks(file: DataFile, size: int, skip: int = 0) -> Iterator[tuple[int, bytes]]:
    """Blocks of about `size` bytes after the first `skip`, each with its position."""
    start, rest = 0, b""
    for piece, following in pairwise(chain(filter(None, _utf8_pieces(file, size)), [b""])):
        if not following and not piece.endswith(b"\n"):
            piece += b"\n"
        if cut := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1:
            block, rest = rest + memoryview(piece)[:cut], b""
            if start + len(block) > skip:
                yield max(start, skip), block[max(skip - start, 0) :]
            start += len(block)
        rest += piece[cut:]
        if len(rest) > MAX_ROW_BYTES:
            fault = f"has a row past the limit of {MAX_ROW_BYTES >> 20} MiB"
            raise file_fault(file.name, f"{fault}. Look for missing line ends.")


def _utf8_pieces(file: DataFile, size: int) -> Iterator[bytes]:
    """The encoding is taken from the first piece that is not ASCII, which all of them share."""
    pieces = file.pieces(size)
    for piece in pieces:
        if piece.isascii() and b"\0" not in piece[:64]:
            yield piece
        elif (encoding := _encoding(piece)).startswith("utf-8"):
            yield from chain([piece.removeprefix(codecs.BOM_UTF8)], pieces)
        else:
            yield from map(
                str.encode, codecs.iterdecode(chain([piece], pieces), encoding, "replace")
            )


def _encoding(piece: bytes) -> str:
    import chardet

    sample = piece[:_SAMPLE_BYTES]
    if b"\0" not in piece[:64] and not piece.startswith(codecs.BOM_UTF8):
        # Rows of digits say nothing about an encoding, so the sample is the cells with accents.
        start = max(int((np.frombuffer(piece, np.uint8) > 127).argmax()) - 256, 0)
        cells = re.split(rb"[,;\t\r\n]", piece[start : start + 4 * _SAMPLE_BYTES])
        cut_off = cells.pop() if len(piece) - start > _SAMPLE_BYTES else b""
        cells = [cell for cell in cells if not cell.isascii()]
        # Stray bytes in one column must not garble the accents of the others.
        sound = [
            c
            for c in cells
            if re.search(b"[a-z]", c) and "\ufffd" not in c.decode(errors="replace")
        ]
        sample = (
            b" ".join(dict.fromkeys(sound if len(sound) > len(cells) / 10 else cells)) or cut_off
        )
    return (chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8").lower()
