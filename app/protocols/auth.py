"""The key that every protocol asks for, where the operator set one."""

import secrets
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.problems import RefusalError
from app.protocols.exchange import service_of

_bearer = HTTPBearer(auto_error=False, description="Needed only where the operator set a key.")


async def check_key(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    key = service_of(request).settings.api_key
    token = given.credentials if given else ""
    if key and not secrets.compare_digest(token.encode(), key.get_secret_value().encode()):
        cause = "The key is wrong." if token else "Send the key as `Authorization: Bearer KEY`."
        raise RefusalError("unauthorized", cause)
