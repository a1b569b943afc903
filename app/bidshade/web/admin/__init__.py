"""/admin/*. Every route needs the admin key."""

from fastapi import APIRouter, Depends

from bidshade.web.admin import clock, placements
from bidshade.web.admin.access import require_admin

router = APIRouter(prefix="/admin", tags=["admin"], dependencies=[Depends(require_admin)])
for module in (placements, clock):
    router.include_router(module.router)
