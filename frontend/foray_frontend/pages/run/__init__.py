"""A run's page."""

from foray_frontend.pages.run.routes import router

__all__ = ["router"]
