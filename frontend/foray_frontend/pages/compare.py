"""The comparison dashboard."""

from fastapi import APIRouter

router = APIRouter(prefix="/compare", include_in_schema=False)
