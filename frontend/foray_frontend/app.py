"""The pages."""

from fastapi import FastAPI


def mount(app: FastAPI) -> None:
    """Add the pages and their static files to the API."""
