"""The whole web application: the pages mounted on the API."""

from fastapi import FastAPI

from foray.api import create_api
from foray.services import Services
from foray_frontend.app import mount


def create_app(services: Services, host: str = "127.0.0.1") -> FastAPI:
    """`host` is the address that the server listens on."""
    app = create_api(services)
    mount(app)
    return app
