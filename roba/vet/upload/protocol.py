"""The messages between a client and the upload broker."""

import base64
import hashlib
from typing import Annotated, Self

from pydantic import BaseModel, Field

RUNS_PATH = "/api/v1/roba/runs"
MESSAGE_LIMIT = 64 * 1024
CONTENT_TYPE = "application/zstd"


class Declaration(BaseModel):
    """Step 1: the bundle that a client wants to upload."""

    run_id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$")]
    size: Annotated[int, Field(ge=1, strict=True)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

    @classmethod
    def of(cls, run_id: str, bundle: bytes) -> Self:
        return cls(run_id=run_id, size=len(bundle), sha256=hashlib.sha256(bundle).hexdigest())

    @property
    def checksum(self) -> str:
        """The SHA-256 in base64, as S3 wants it."""
        return base64.b64encode(bytes.fromhex(self.sha256)).decode()


class Offer(BaseModel):
    """Step 2: the broker says where to PUT the bundle."""

    url: str
    headers: dict[str, str]
    completion_token: str
    expires_at: int


class Completion(BaseModel):
    """Step 3: the client says that it has uploaded the bundle."""

    completion_token: str


class Confirmation(Declaration):
    """The broker's last answer: what it found in the store."""

    location: str
