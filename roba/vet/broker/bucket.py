"""The broker's access to the S3 store."""

# mypy: disable-error-code="import-untyped"
import base64
import contextlib
import hashlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from roba.errors import ConfigError
from roba.system.files import MIB
from roba.vet.broker.grants import Grant
from roba.vet.broker.settings import BrokerSettings
from roba.vet.upload.protocol import CONTENT_TYPE
from roba.vet.upload.s3 import client_of, session_with, translating_errors

_CREDENTIAL = "the broker's storage keys"


class PresignedPut(NamedTuple):
    url: str
    headers: dict[str, str]


class Bucket:
    """Presigns uploads to the bucket, and checks the objects that arrive."""

    def __init__(self, settings: BrokerSettings, environ: Mapping[str, str]) -> None:
        self._storage = settings.storage
        try:
            session = session_with(settings.keys) if settings.keys else boto3.Session()
            if not session.get_credentials():
                raise ConfigError(
                    "this machine has no AWS identity; set ROBA_BROKER_S3_ACCESS_KEY and "
                    "ROBA_BROKER_S3_SECRET_KEY"
                )
            self._client = client_of(session, settings.storage, environ)
        except BotoCoreError as problem:
            raise ConfigError(f"this machine's AWS set-up is unusable: {problem}") from None

    def presign(self, grant: Grant, seconds: int) -> PresignedPut:
        """Presign a PUT whose signed headers make the store refuse any other size or content."""
        principal = quote(grant.principal, safe="@+")
        request = self._object(grant) | {
            "ContentLength": grant.size,
            "ContentType": CONTENT_TYPE,
            "ChecksumSHA256": grant.checksum,
            "Metadata": {"principal": principal},
        }
        headers = {
            "content-length": str(grant.size),
            "content-type": CONTENT_TYPE,
            "x-amz-checksum-sha256": grant.checksum,
            "x-amz-meta-principal": principal,
        }
        with translating_errors(self._storage, _CREDENTIAL):
            return PresignedPut(
                self._client.generate_presigned_url("put_object", request, seconds), headers
            )

    def mismatch_with(self, grant: Grant) -> str | None:
        """Return how the stored object differs from what was declared, or None if it does not."""
        with translating_errors(self._storage, _CREDENTIAL):
            try:
                stored = self._client.head_object(**self._object(grant), ChecksumMode="ENABLED")
            except ClientError as refused:
                if refused.response["ResponseMetadata"]["HTTPStatusCode"] != 404:
                    raise
                return "the bundle is not in the store; PUT it first"
            if stored["ContentLength"] != grant.size:
                return "the stored object has another size than was declared"
            if (stored.get("ChecksumSHA256") or self._checksum_of(grant)) != grant.checksum:
                return "the stored object has another checksum than was declared"
        return None

    def _checksum_of(self, grant: Grant) -> str:
        """Download the object and hash it, for a store that keeps no checksum."""
        digest = hashlib.sha256()
        with contextlib.closing(self._client.get_object(**self._object(grant))["Body"]) as body:
            for chunk in body.iter_chunks(MIB):
                digest.update(chunk)
        return base64.b64encode(digest.digest()).decode()

    def _object(self, grant: Grant) -> dict[str, object]:
        return {"Bucket": self._storage.bucket, "Key": grant.key}
