"""The whole web application: the pages mounted on the API."""

from fastapi import FastAPI

from foray.api import create_api
from foray.services import Services


def create_app(services: Services) -> FastAPI:
    app = create_api(services)
    return app
