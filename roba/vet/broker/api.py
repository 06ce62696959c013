"""The broker's HTTP routes."""

import secrets
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from roba.errors import RobaError
from roba.vet.broker.bucket import Bucket
from roba.vet.broker.grants import Grant, GrantSigner
from roba.vet.broker.settings import BrokerSettings
from roba.vet.upload.protocol import (
    MESSAGE_LIMIT,
    RUNS_PATH,
    Completion,
    Confirmation,
    Declaration,
    Offer,
)

Message = TypeVar("Message", bound=BaseModel)

_LONGEST_PRINCIPAL = 320
_PRIVATE = {"cache-control": "no-store"}


class Api:
    """Grants presigned uploads, confirms them, and serves the team's config."""

    def __init__(
        self,
        settings: BrokerSettings,
        bucket: Bucket,
        client_config: str | None,
        log: Callable[[str], None],
    ) -> None:
        self._service, self._storage = settings.service, settings.storage
        self._bucket, self._client_config, self._log = bucket, client_config, log
        self._signer = GrantSigner(settings.service.signing_key.get_secret_value().strip())

    def application(self) -> Starlette:
        routes = [
            Route("/healthz", self._health),
            Route("/config/v1", self._config),
            Route(RUNS_PATH, self._declare, methods=["POST"]),
            Route(RUNS_PATH + "/{run_id}/complete", self._complete, methods=["POST"]),
        ]
        handlers = {HTTPException: self._refuse, RobaError: self._refuse}
        return Starlette(routes=routes, exception_handlers=handlers)

    async def _health(self, _request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def _config(self, _request: Request) -> Response:
        if self._client_config is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, "this broker publishes no config")
        return Response(self._client_config, media_type="application/toml")

    async def _declare(self, request: Request) -> Response:
        """Answer a declared bundle with a presigned PUT and a completion token."""

        principal, declared = self._principal(request), await _message(request, Declaration)
        if declared.size > (limit := self._service.max_bundle_bytes):
            problem = f"the bundle is larger than the limit of {limit} bytes"
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, problem)
        seconds = int(self._service.grant_lifetime)
        grant = Grant(
            **declared.model_dump(),
            principal=principal,
            key=self._storage.key("runs", declared.run_id, f"{secrets.token_hex(16)}.tar.zst"),
            expires_at=int(time.time()) + seconds,
        )
        # Signing may have to renew the machine's identity, which is a request.
        put = await run_in_threadpool(self._bucket.presign, grant, seconds)
        token = self._signer.sign(grant)
        offer = Offer(**put._asdict(), completion_token=token, expires_at=grant.expires_at)
        return JSONResponse(offer.model_dump(), HTTPStatus.CREATED, _PRIVATE)

    async def _complete(self, request: Request) -> Response:
        """Check the completion token and the stored object, and confirm the upload."""

        principal, run_id = self._principal(request), request.path_params["run_id"]
        token = (await _message(request, Completion)).completion_token
        grant = self._signer.verify(token, principal, run_id, time.time())
        if fault := await run_in_threadpool(self._bucket.mismatch_with, grant):
            raise HTTPException(HTTPStatus.CONFLICT, fault)
        location = f"s3://{self._storage.bucket}/{grant.key}"
        self._log(f"{principal} uploaded {location}, {grant.size} bytes")
        confirmation = Confirmation(**grant.model_dump(), location=location)
        return JSONResponse(confirmation.model_dump(), headers=_PRIVATE)

    def _principal(self, request: Request) -> str:
        """Return the user that the proxy names. Two values mean that the client forged one."""
        values = request.headers.getlist(self._service.principal_header)
        if len(values) != 1 or not 0 < len(values[0].strip()) <= _LONGEST_PRINCIPAL:
            problem = "the request has no single principal; it must come through the proxy"
            raise HTTPException(HTTPStatus.UNAUTHORIZED, problem)
        return values[0].strip().encode("latin-1").decode(errors="backslashreplace")

    async def _refuse(self, _request: Request, problem: Exception) -> Response:
        if not isinstance(problem, HTTPException):
            self._log(f"error: {problem}")
            problem = HTTPException(
                HTTPStatus.BAD_GATEWAY, "the store failed; see the broker's log"
            )
        return JSONResponse({"error": problem.detail}, problem.status_code, problem.headers)


async def _message(request: Request, shape: type[Message]) -> Message:
    """Read a request's body, up to the size limit, and validate it as `shape`."""

    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MESSAGE_LIMIT:
                raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "the request is too large")
        return shape.model_validate_json(body)
    except ClientDisconnect:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "the request was cut off") from None
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the body"
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"{place}: {problem['msg']}") from None
