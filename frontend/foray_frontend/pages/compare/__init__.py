"""The comparison dashboard, and the charts that other pages embed."""

from foray_frontend.pages.compare.routes import router

__all__ = ["router"]
