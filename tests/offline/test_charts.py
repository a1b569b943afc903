import re
from base64 import b64decode
from xml.etree import ElementTree

from bidshade.offline.charts import BarChart, LineChart, Section, Series, Table, render_page

NAME = "_<b>$x^$ & 伯\x00"
SHOWN = r"_<b>$x^$ & 伯\x00"


def page():
    lines = [
        Series(NAME, [1, 2], [3, 4], [2, 3], [4, 5]),
        Series("band", [1, 2], None, [0, 1], [1, 2]),
    ]
    parts = [
        NAME,
        Table([NAME], [[NAME]], caption=NAME),
        LineChart(NAME, "x", "y", lines),
        BarChart(NAME, "y", [NAME], [Series("bars", None, [2], [1], [3])]),
    ]
    return render_page(NAME, [Section(NAME, parts)])


def test_any_text_stays_text_in_the_page_and_in_each_chart():
    html = page()
    assert "<b>" not in html
    assert html.count(r"_&lt;b&gt;$x^$ &amp; 伯\x00") == 11
    charts = re.findall(r'base64,([^"]+)"', html)
    assert [SHOWN in ElementTree.fromstring(b64decode(one)).itertext() for one in charts] == [
        True
    ] * 2


def test_a_page_is_the_same_each_time():
    assert page() == page()
