"""REST for workers, and for a run's attempts and log."""

from fastapi import APIRouter

router = APIRouter(tags=["workers"])
