"""REST for a run's episodes and metrics."""

from fastapi import APIRouter

router = APIRouter(tags=["runs"])
