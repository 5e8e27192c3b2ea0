"""The options of monitoring. The model brings its own groups."""

from typing import Annotated

from fedfair.options.declaration import Declared, Flag, Name, Names


class MonitorOptions(Declared):
    """monitoring (the model's own settings, unless given)"""

    time: Annotated[
        Name, Flag("COL", "judge each month or whole number of this column too, or none")
    ] = None
    since: Annotated[Name, Flag("PERIOD", "leave out the rows before it, as in 2024-03 or 7")] = (
        None
    )
    label: Annotated[Name, Flag("COL", "the true outcome; empty where it is not known yet")] = None
    positive: Annotated[Names, Flag("VALUE", "the label's positive value", repeated=True)] = ()
    negative: Annotated[
        Names, Flag("VALUE", "its negative value; any other is then not known yet", repeated=True)
    ] = ()
    customer: Annotated[Name, Flag("COL", "whose row it is, or none")] = None
