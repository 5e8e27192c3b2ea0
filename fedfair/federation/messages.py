"""How a question and its reply sit in a Flower message."""

from flwr.app import Array, ArrayRecord, Message, RecordDict

from fedfair.errors import refusal
from fedfair.progress import printable

MESSAGE_TYPE = "train"
_KEY = "fedfair"


def as_content(payload: bytes) -> RecordDict:
    array = Array(dtype="uint8", shape=(len(payload),), stype=_KEY, data=payload)
    return RecordDict({_KEY: ArrayRecord({_KEY: array})})


def payload_of(message: Message) -> bytes:
    record = message.content.get(_KEY)
    if not isinstance(record, ArrayRecord) or _KEY not in record:
        fault = "A message is malformed: it was not written by fedfair."
        raise refusal(fault)
    return record[_KEY].data


def quoted(text: object) -> str:
    """Text from the other side, cut short, and with nothing in it that a terminal would obey."""
    return printable(str(text)[:2000])
