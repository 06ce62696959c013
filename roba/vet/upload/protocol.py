"""What a client and the broker say to each other."""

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
        """As S3 spells it."""
        return base64.b64encode(bytes.fromhex(self.sha256)).decode()


class Offer(BaseModel):
    """Step 2: where to PUT it."""

    url: str
    headers: dict[str, str]
    completion_token: str
    expires_at: int


class Completion(BaseModel):
    """Step 3."""

    completion_token: str


class Confirmation(Declaration):
    """What the broker found in the store."""

    location: str
