"""docs/options.md, from the three programs' parsers. `python -m tests.option_table` writes it."""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import fedfair.commands
import fedfair_client.cli
import fedfair_server.cli
from fedfair.options.declaration import Declared

PAGE = Path(__file__).parent.parent / "docs" / "options.md"
UNGROUPED = "options"
OPENING = """\
# Options

<!-- Do not edit: `python -m tests.option_table` writes this page. -->

`server` stands for `fedfair-server`, `client` for `fedfair-client`, and the other commands are
`fedfair`'s. A `LIST` is separated by commas. In [Python](api.md), `--target-ratio` is the keyword
`target_ratio`, and `--no-report` is `report=False`.

An option that would do nothing is refused, and the message says what it applies with.
"""


class Row(NamedTuple):
    option: str
    meaning: str
    applies_with: str


def page() -> str:
    sections: dict[str, dict[Row, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for program in fedfair.commands, fedfair_server.cli, fedfair_client.cli:
        parser = program.parser()
        (commands,) = (one for one in parser._actions if one.nargs == argparse.PARSER)
        for name, command in commands.choices.items():
            for title, row in _rows(command):
                sections[title][row].append((parser.prog.partition("-")[2], name))
    for title in [UNGROUPED, *(title for title, rows in sections.items() if len(rows) == 1)]:
        sections["other options"] |= sections.pop(title)
    return "\n".join([OPENING, *(_section(title, rows) for title, rows in sections.items())])


def _rows(command: argparse.ArgumentParser) -> Iterator[tuple[str, Row]]:
    needs = dict(_needs(Declared))
    for group in command._action_groups:
        for action in group._group_actions:
            if action.option_strings and action.dest != "help":
                value = "" if action.nargs == 0 else f" {action.metavar or action.dest.upper()}"
                meaning = _markdown(action.help % vars(action)) + " (required)" * action.required
                option = ", ".join(f"`{flag}{value}`" for flag in action.option_strings)
                need = _markdown(needs.get((group.title, action.dest), ""))
                yield group.title, Row(option, meaning, need)


def _needs(options: type[Declared]) -> Iterator[tuple[tuple[str | None, str], str]]:
    """By the title of the option's part of the help, which is its class's docstring, and name."""
    for name, flag in options.flags().items():
        if flag.needs:
            yield (options.__doc__, name), flag.needs.words
    for subclass in options.__subclasses__():
        yield from _needs(subclass)


def _markdown(text: str) -> str:
    text = text.replace("those above", "[the variants](data.md#variants)")
    return re.sub(r"[|*<]", r"\\\g<0>", text)


def _section(title: str, rows: dict[Row, list[tuple[str, str]]]) -> str:
    """The commands that take most of the rows are named once, above the table."""
    takers = [_commands(commands) for commands in rows.values()]
    ((usual, count),) = Counter(takers).most_common(1)
    usual = usual if 2 * count > len(rows) else None
    columns = {
        "option": [row.option for row in rows],
        "meaning": [row.meaning for row in rows],
        "applies with": [row.applies_with for row in rows],
        "commands": ["" if one == usual else one for one in takers],
    }
    filled = [[name, "---", *cells] for name, cells in columns.items() if any(cells)]
    table = [f"| {' | '.join(cells)} |" for cells in zip(*filled, strict=True)]
    table[1] = table[1].replace(" ", "")
    above = [f"For {usual}.", ""] if usual else []
    return "\n".join([f"## {title.capitalize()}", "", *above, *table, ""])


def _commands(commands: list[tuple[str, str]]) -> str:
    by_program = defaultdict(list)
    for program, name in commands:
        by_program[program].append(name)
    return "; ".join(
        ", ".join(f"`{name}`" for name in [f"{program} {first}".strip(), *rest])
        for program, (first, *rest) in by_program.items()
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
