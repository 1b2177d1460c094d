"""A run's page."""

from fastapi import APIRouter

from foray_frontend.pages.run import beliefs, routes

router = APIRouter()
router.include_router(routes.router)
router.include_router(beliefs.router)
