"""The whole comparison as one HTML file that needs no server."""

import base64
import re
from datetime import UTC, datetime
from importlib.resources import files

from markupsafe import Markup

from foray_frontend.pages.compare.charts import CHARTS, to_json
from foray_frontend.pages.compare.dashboard import Dashboard
from foray_frontend.rendering import templates

_STATIC = files("foray_frontend") / "static"
_STYLES = ["base.css", "components.css", "compare.css"]
_SCRIPTS = [
    files("plotly") / "package_data" / "plotly.min.js",
    _STATIC / "plots.js",
    _STATIC / "pictures.js",
]


def render_report(board: Dashboard, address: str) -> str:
    """`address` is the dashboard's, which the report names as its source."""
    body = templates.get_template("compare/report_body.html").render(board=board, offline=True)
    charts = {url: CHARTS[name](board.session, view) for url, (name, view) in board.charts.items()}
    css = "\n".join((_STATIC / name).read_text("utf-8") for name in _STYLES)
    return templates.get_template("compare/report.html").render(
        board=board,
        address=address,
        made=datetime.now(UTC),
        body=Markup(body),
        css=Markup(re.sub(r'url\("(.+?\.woff2)"\)', _inline_font, css)),
        scripts=[Markup(script.read_text("utf-8")) for script in _SCRIPTS],
        # A label must not be able to close the element that holds the JSON.
        charts=Markup(to_json(charts).decode().replace("<", r"\u003c")),
    )


def _inline_font(found: re.Match[str]) -> str:
    font = base64.b64encode((_STATIC / found[1]).read_bytes()).decode()
    return f'url("data:font/woff2;base64,{font}")'
