"""Stored documents. Each carries its format's version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedfair.errors import FedfairError


def json_text(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def require_format(path: Path, found: object, newest: int) -> None:
    if type(found) is not int or found < 1:
        raise damaged(path, "it states no format")
    if found > newest:
        raise FedfairError(
            f"{path} has format {found}, and this fedfair reads up to {newest}. "
            "Upgrade fedfair to open it."
        )


def damaged(path: Path, cause: str) -> FedfairError:
    return FedfairError(f"{path} is damaged ({cause}). Correct it, or restore it from a copy.")


@contextmanager
def stored_document(path: Path, what: str, newest: int) -> Iterator[dict[str, Any]]:
    """Yield a document. Whatever goes wrong while the block reads it is reported as damage."""
    if not path.is_file():
        raise FedfairError(
            f"There is no {what} at {path.parent}: it has no {path.name}. Check the path."
        )
    try:
        document = json.loads(path.read_bytes())
        require_format(path, document["format"], newest)
        yield document
    except FedfairError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OSError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise FedfairError(
            f"The {what} at {path.parent} is damaged ({path.name}; {cause}). "
            "Restore it from a copy, or make it again."
        ) from error
