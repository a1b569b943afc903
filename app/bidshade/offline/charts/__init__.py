"""One self-contained HTML page of text, tables and charts. Any text is safe to pass.

chart = LineChart("Surplus", "Hour", "Surplus", [Series("adaptive", x, y, low, high)])
write_page(path, "Replay", [Section("Totals", ["A sentence.", Table(head, rows), chart])])
"""

from bidshade.offline.charts.figures import BarChart, LineChart, Series
from bidshade.offline.charts.page import Section, Table, render_page, write_page

__all__ = ["BarChart", "LineChart", "Section", "Series", "Table", "render_page", "write_page"]
