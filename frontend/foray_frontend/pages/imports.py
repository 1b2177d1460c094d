"""The imports page."""

from fastapi import APIRouter

router = APIRouter()
