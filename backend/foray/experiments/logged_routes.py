"""REST for runs that are trained elsewhere."""

from fastapi import APIRouter

router = APIRouter(tags=["logging"])
