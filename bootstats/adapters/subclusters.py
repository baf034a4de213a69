"""Line up the groups that get the wild method's weights with a fit's rows."""

from dataclasses import replace
from typing import get_args

from bootstats.adapters.description import Description, FullDescription
from bootstats.core import Groups, warn
from bootstats.resampling.schemes.wild import Wild
from bootstats.resampling.wild_plan import Along


def with_groups(scheme: Wild, fit: Description) -> Wild:
    """The same scheme, whose `along` is a word or codes. So a result keeps none of its labels."""
    along = scheme.along
    if along is None or not isinstance(fit, FullDescription):
        return scheme  # which objects to a fit without rows
    rows = fit.design.rows
    if isinstance(along, str):
        if along in get_args(Along):
            if along in rows.frame:
                warn(
                    f"along={along!r} is read as the option, though a column has that name too. "
                    f"For the column, give its values: along=data[{along!r}]."
                )
            return scheme
        if named := [way for way in fit.model.units.clusters if way.name == along]:
            return replace(scheme, along=named[0])
    labels = rows.align(along, "along")
    groups = Groups.of(labels, "" if labels.name is None else str(labels.name))
    return replace(scheme, along="rows" if groups.count == len(rows) else groups)
