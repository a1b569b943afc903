"""What admin routes depend on: the key, and the serving process."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from bidshade.serving.replica import Replica
from bidshade.settings import reveal
from bidshade.web.auth import bears


async def _replica(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


ThisReplica = Annotated[Replica, Depends(_replica)]
_documented = HTTPBearer(scheme_name="adminKey", auto_error=False)


async def require_admin(
    request: Request, replica: ThisReplica, _: Annotated[object, Depends(_documented)]
) -> None:
    key = reveal(replica.settings.admin_key)
    if not key:
        problem = "/admin is off until the service is started with BIDSHADE_ADMIN_KEY"
    elif not bears(request.scope["headers"], key.encode()):
        problem = "/admin needs `Authorization: Bearer` with the admin key"
    else:
        return
    raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
