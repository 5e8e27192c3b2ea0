"""What a site allows: columns, questions, purposes, noise, and release of its figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from fedfair.data.names import column_key
from fedfair.deployment.masks import Allowance
from fedfair.deployment.toml_files import TomlFile
from fedfair.errors import refusal
from fedfair.federation.questions import Disclosure, Query, Question
from fedfair.federation.wire import Value

_TEMPLATE = """\
# What this site allows. A change applies from the next question on.
format = 1

# The columns that questions may use: "all", or a list of names.
columns = "all"

# Columns that no question may use, and whose names are not disclosed.
withhold = []

# The families of questions that are answered: "all", or some of
# ["data", "training", "trees", "nets", "fairness", "resampling", "evaluation"].
questions = "all"

# The smallest roster that this site joins. With two sites, each can work out the other's sums
# from the totals. With one, the coordinator sees them.
min_sites = {min_sites}

# The epsilon that all private runs together may spend. With a time column, it is for each month.
budget = 8

# Whether to answer with exact sums too. They can show single rows, and no budget limits them.
exact = {exact}

# In a private run, no row's weight or amount counts for more than this.
max_weight = 1000
max_amount = 1000000

# How many sites, this one included, are trusted to add their noise. Unless given, all but one.
# honest_sites = 1

# The only label and groups' columns that a run may use. Unless given, the first run pins them.
# label = "fraud"
# groups = ["sex", "age"]

# More columns that never become a label or an input unasked.
protected = []

# Whether the coordinator is told how the shared model compares with this site's own.
release_figures = false

# Whether to keep each question and reply in full under sent/. That takes much space.
keep_messages = false
"""


class Policy(TomlFile):
    columns: Literal["all"] | tuple[str, ...] = "all"
    withhold: tuple[str, ...] = ()
    questions: Literal["all"] | tuple[str, ...] = "all"
    min_sites: int = Field(default=3, ge=1)
    budget: float = Field(default=8, ge=0, le=1e6)
    max_weight: float = Field(default=1000, gt=0, le=1e12)
    max_amount: float = Field(default=1e6, gt=0, le=1e12)
    exact: bool = False
    honest_sites: int | None = Field(default=None, ge=1)
    label: str | None = None
    groups: tuple[str, ...] | None = None
    protected: tuple[str, ...] = ()
    release_figures: bool = False
    keep_messages: bool = False

    @property
    def caps(self) -> dict[str, float]:
        return {"weight": self.max_weight, "amount": self.max_amount}

    def write_template(self, path: Path) -> None:
        path.write_text(
            _TEMPLATE.format(min_sites=self.min_sites, exact=str(self.exact).lower()), "utf-8"
        )

    def allows_column(self, names: Sequence[str]) -> bool:
        """Given all the names that it goes by."""
        keys = set(map(column_key, names))
        listed = self.columns == "all" or not keys.isdisjoint(map(column_key, self.columns))
        return listed and keys.isdisjoint(map(column_key, self.withhold))

    def require_question(self, question: Question | Disclosure) -> None:
        if self.questions == "all":
            return
        for part in queries_in(question):
            if part.query_family not in self.questions:
                raise refusal(
                    f"Its policy does not allow {part.query_family!r} questions, such as "
                    f"{type(part).__name__}. Choose another method, or ask the site to add "
                    "that family to `questions` in its policy.toml."
                )

    def require_consent(self, allowance: Allowance | None) -> None:
        if allowance is None and not self.exact:
            raise refusal(
                "It has not consented to exact sums. Leave out --exact, or ask the site to set "
                "`exact = true` in its policy.toml."
            )

    def require_sites(self, count: int) -> None:
        if count < self.min_sites:
            raise refusal(
                f"Its policy asks for at least {self.min_sites} sites, and the roster has {count}. "
                "With fewer than three, masks do not hide a site's sums. Admit more sites, or ask "
                f"the site to consent with `min_sites = {count}` in its policy.toml."
            )


def queries_in(item: Any) -> Iterator[Query]:
    """Everything that reads rows, however deeply it is wrapped."""
    return (
        one
        for one in values_in(item)
        if isinstance(one, Query) and one.query_family != "federation"
    )


def values_in(item: Any) -> Iterator[Value]:
    if isinstance(item, Value):
        yield item
        item = [getattr(item, name) for name in type(item).model_fields]
    elif isinstance(item, dict):
        item = list(item.values())
    if isinstance(item, list | tuple):
        for part in item:
            if isinstance(part, Value | dict | list | tuple):
                yield from values_in(part)
