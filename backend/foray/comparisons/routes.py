"""REST for curves and comparisons."""

from fastapi import APIRouter

router = APIRouter(tags=["comparisons"])
