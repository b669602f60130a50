"""Make baskets from order lines or a table of quantities, and check a table of items."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import column_labels, factorize, is_null, named_column

_GROUP_NAME = re.compile(
    r"(order|basket|invoice|transaction|receipt|cart|session|customer|user)[ _-]?(id|no|number)?",
    re.IGNORECASE,
)
# Rows that are looked at to tell what kind of table it is.
_SAMPLE = 1000


def baskets(frame: Any, by: Any, item: Any, order: Any = None) -> list[list[Any]]:
    """Turn a table of order lines into baskets: one list of items for each order or customer.

    Pass the result to ``CooccurrenceVectorizer(window="document")``, which counts how often two
    items share a basket. See :doc:`/recommendations`.

    Parameters
    ----------
    frame : pandas, polars or pyarrow table, or list of dicts
        The order lines, with one row for each item bought.
    by : column name, or list of them
        Rows with the same value here form a basket, such as the rows of one order or one customer.
        Rows where it is missing are left out with a warning, and do not form a basket together.
    item : column name
        The item ids, which are kept as they are. Rows where it is missing are left out.
    order : column name, default=None
        Sort each basket by this column, such as a time, with missing values last. By default, and
        among equal values, items stay in the order of the rows.

    Returns
    -------
    list of list
        The baskets, in the order in which their values of `by` first appear.

    Examples
    --------
    >>> from sklearn_sglove import baskets
    >>> lines = [dict(order=7, sku="jam"), dict(order=8, sku="glue"), dict(order=7, sku="tea")]
    >>> baskets(lines, by="order", item="sku")
    [['jam', 'tea'], ['glue']]
    """
    names = by if isinstance(by, list) else [by]
    if not names or item in names:
        raise ValueError(f"by must name one or more columns other than item; got by={by!r}.")
    groups = _joint_codes([factorize(named_column(frame, name), f"{name!r}")[0] for name in names])
    codes, items = factorize(named_column(frame, item), f"{item!r}")
    if n_missing := int((groups < 0).sum()):
        warn(f"{n_missing:,} of {len(groups):,} rows have no {by!r}, and are left out.")
    ranks = np.zeros(len(groups)) if order is None else _ranks(named_column(frame, order), order)
    rows = np.lexsort((ranks, groups))
    rows = rows[(groups[rows] >= 0) & (codes[rows] >= 0)]
    listed = list(map(items.__getitem__, codes[rows].tolist()))
    bounds = np.searchsorted(groups[rows], np.arange(groups.max(initial=-1) + 2)).tolist()
    return [listed[first:stop] for first, stop in pairwise(bounds)]


def _joint_codes(parts: list[np.ndarray]) -> np.ndarray:
    """Number the combinations of codes in order of first appearance, with -1 where one is -1."""
    joint = parts[0]
    for codes in parts[1:]:
        is_known = (joint >= 0) & (codes >= 0)
        combined = joint * (codes.max(initial=0) + 1) + codes
        joint = np.full(len(codes), -1, np.int64)
        joint[is_known] = factorize(combined[is_known])[0]
    return joint


def _ranks(column: Any, name: Any) -> np.ndarray:
    codes, values = factorize(column, f"{name!r}")
    try:
        ascending = sorted(range(len(values)), key=values.__getitem__)
    except TypeError as error:
        raise TypeError(f"The column {name!r} cannot be sorted: {error}.") from None
    # The code of a missing value, -1, finds the last rank.
    return np.append(np.argsort(ascending), len(values))[codes]


def as_quantities(columns: list[list[Any]]) -> np.ndarray | None:
    """Return a table of numbers and booleans with NaN where missing, or None for another."""
    table = np.zeros((len(columns[0]), len(columns)))
    for k, column in enumerate(columns):
        if not set(map(type, column)) <= {bool, int, float}:
            column = [np.nan if is_null(cell) else cell for cell in column]
            if not all(isinstance(cell, Real | np.bool_ | Decimal) for cell in column):
                return None
        try:
            table[:, k] = column
        except OverflowError:  # only an id is that long
            return None
    return table


def holds_booleans(columns: list[list[Any]]) -> bool:
    """Tell whether the first rows have booleans, and otherwise only missing values."""
    kinds = {type(cell) for column in columns for cell in column[:_SAMPLE] if not is_null(cell)}
    return bool(kinds) and kinds <= {bool, np.bool_}


def holds_quantities(columns: list[list[Any]]) -> bool:
    """Tell whether each column is an item, and the cells say how much of it a row has.

    Rows of ids have no gaps, or have them at one end as padding. Quantities have many, anywhere.
    """
    table = as_quantities(columns)
    if table is None or not table.size:
        return False
    if holds_booleans(columns):
        return True
    is_missing, table = np.isnan(table), np.nan_to_num(table)
    is_filled = table != 0
    if len(columns) > 2 and table.any() and (table == is_filled).all():
        return True
    # Where the gaps are mostly missing values, 0 may be an id.
    if 2 * is_missing.sum() > (~is_filled).sum():
        is_filled = ~is_missing
    steps = np.diff(is_filled.view(np.int8))
    if not (is_filled.mean() <= 2 / 3 and (steps > 0).any() and (steps < 0).any()):
        return False
    # Columns that each have ids of their own, such as a dish and a drink, share no value.
    values = [set(column.tolist()) - {0} for column in table.T]
    return bool((table % 1).any()) or sum(map(len, values)) > len(set().union(*values))


def quantity_baskets(X: Any, columns: list[list[Any]]) -> list[list[Any]]:
    """Return the columns that are true, or above zero, in each row."""
    if (table := as_quantities(columns)) is None:
        raise ValueError(
            "The vectorizer was fitted on a table of booleans or quantities, and X has other cells."
        )
    names: Sequence[Any] = column_labels(X) or range(len(columns))
    return [[names[k] for k in np.flatnonzero(row > 0).tolist()] for row in table]


def check_item_table(X: Any, columns: list[list[Any]]) -> None:
    """Warn of a table that probably has order lines, and not a basket in each row."""
    if labels := _order_columns(X, columns):
        warn(
            f"Each row of X is taken as a basket and each cell as an item, also in {labels[0]!r}. "
            "If a row is one line of an order, pass "
            f"sklearn_sglove.baskets(X, by={labels[0]!r}, item=...)."
        )


def _order_columns(X: Any, columns: list[list[Any]]) -> list[Any]:
    """Return the labels of the columns that look like order numbers, by name or by content."""
    if len(columns) == 1:
        return []
    return [
        label
        for label, column in zip(column_labels(X), columns, strict=False)
        if _GROUP_NAME.fullmatch(str(label)) or (len(columns) == 2 and _is_grouped(column))
    ]


def _is_grouped(column: list[Any]) -> bool:
    """Tell whether equal values stand together, in runs of two or more on average."""
    texts = [repr(cell) for cell in column[:_SAMPLE] if not is_null(cell)]
    n_runs = 1 + sum(a != b for a, b in pairwise(texts))
    return 2 < n_runs == len(set(texts)) <= len(texts) / 2
