"""Signed upload grants. The client holds each one, so the broker needs no database."""

import hashlib
from http import HTTPStatus

from itsdangerous import BadData, URLSafeSerializer
from starlette.exceptions import HTTPException

from roba.vet.upload.protocol import Declaration


class Grant(Declaration):
    """Permission for one user to upload one declared bundle."""

    principal: str
    key: str
    """The object's key, which no other grant has."""
    expires_at: int


class GrantSigner:
    """Turns grants into signed tokens, and back."""

    def __init__(self, signing_key: str) -> None:
        self._serializer = URLSafeSerializer(
            signing_key.encode(errors="surrogateescape"),
            salt="roba.broker.grant.1",
            signer_kwargs={"digest_method": hashlib.sha256, "key_derivation": "hmac"},
        )

    def sign(self, grant: Grant) -> str:
        return self._serializer.dumps(grant.model_dump())

    def verify(self, token: str, principal: str, run_id: str, now: float) -> Grant:
        """Return a token's grant, or raise if it is forged, expired, or another user's or run's."""
        try:
            grant = Grant.model_validate(self._serializer.loads(token))
        except BadData:
            raise HTTPException(HTTPStatus.FORBIDDEN, "the token is not this broker's") from None
        if grant.principal != principal:
            raise HTTPException(HTTPStatus.FORBIDDEN, "the token is another principal's")
        if grant.run_id != run_id:
            raise HTTPException(HTTPStatus.FORBIDDEN, "the token is for another run")
        if now >= grant.expires_at:
            raise HTTPException(HTTPStatus.GONE, "the token has expired; declare the run again")
        return grant
