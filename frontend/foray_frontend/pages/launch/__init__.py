"""The launch form."""

from foray_frontend.pages.launch.routes import router

__all__ = ["router"]
