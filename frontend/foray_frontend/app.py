"""Puts the pages and their static files on the API."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from foray_frontend.pages import compare, experiments, imports, launch, run, runs, studies, workers
from foray_frontend.rendering import error_page

_PAGES = [experiments, runs, run, compare, launch, studies, imports, workers]


def mount(app: FastAPI) -> None:
    app.add_api_route("/static/plotly.min.js", _plotly_js, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for page in _PAGES:
        app.include_router(page.router, include_in_schema=False)
    app.state.error_page = error_page


def _plotly_js() -> FileResponse:
    """The copy that the plotly package ships, which matches the figures that it builds."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return FileResponse(str(path), headers={"Cache-Control": "max-age=86400"})
