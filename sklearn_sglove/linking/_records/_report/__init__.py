"""The page on which a person reviews clusters. Python picks its data, and `page.js` shows them."""

from sklearn_sglove.linking._records._report._page import Report, make_report
from sklearn_sglove.linking._records._report._shown_rows import RowView, ShownRows

__all__ = ["Report", "RowView", "ShownRows", "make_report"]
