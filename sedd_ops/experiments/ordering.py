"""Order accuracy of a column of gaps, and its wording."""

import polars as pl

from sedd_ops.gap.wording import counted
from sedd_ops.studies.order import Order, order_accuracy

_MOST_NAMED = 3


def sides(table: pl.DataFrame, column: str) -> tuple[dict[str, float], dict[str, float]]:
    """The gaps of the real and of the synthetic datasets, by name."""
    real, synthetic = (
        dict(table.filter(origin=origin).select("dataset", column).iter_rows())
        for origin in ("real", "synthetic")
    )
    return real, synthetic


def order_under(table: pl.DataFrame, column: str) -> Order:
    return order_accuracy([sides(table, column)])


def describe_order(measure: str, order: Order) -> str:
    named = [f"{synthetic} before {real}" for real, synthetic in order.wrong[:_MOST_NAMED]]
    more = len(order.wrong) - len(named)
    mistakes = f"; it puts {', '.join(named)}{f' and {more} more' if more else ''}" if named else ""
    right = order.pairs - len(order.wrong)
    return (
        f"{measure} puts real footage before renders in {right} of "
        f"{counted(order.pairs, 'pair')}{mistakes}."
    )
