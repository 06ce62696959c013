"""Uploads straight to an S3-compatible store."""

# mypy: disable-error-code="import-untyped"
import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES
from botocore.exceptions import BotoCoreError, ClientError

from roba.errors import ConfigError
from roba.system.http import refusal, unreachable
from roba.system.urls import is_loopback
from roba.vet.config.upload import Storage, Upload
from roba.vet.upload.protocol import CONTENT_TYPE, Declaration


def send(upload: Upload, environ: Mapping[str, str], declared: Declaration, bundle: bytes) -> str:
    """Put the bundle in the store under its hash, and return its location."""
    key = upload.key("sha256", f"{declared.sha256}.tar.zst")
    with translating_errors(upload, " and ".join(upload.variables)):
        client_of(session_with(upload.credentials(environ)), upload, environ).put_object(
            Bucket=upload.bucket,
            Key=key,
            Body=bundle,
            ContentType=CONTENT_TYPE,
            ChecksumSHA256=declared.checksum,
        )
    return f"s3://{upload.bucket}/{key}"


def session_with(keys: Sequence[str]) -> Any:
    """Return a boto3 session with only these keys, which ignores `~/.aws` and AWS_* settings."""
    settings = {
        name: (None, None, os.devnull if name.endswith("_file") else default, convert)
        for name, (_, _, default, convert) in BOTOCORE_DEFAUT_SESSION_VARIABLES.items()
    }
    return boto3.Session(*keys, botocore_session=botocore.session.Session(settings))


def client_of(session: Any, storage: Storage, environ: Mapping[str, str]) -> Any:
    """Return an S3 client for the store."""
    config = Config(
        signature_version="s3v4",
        s3={"addressing_style": "path" if storage.path_style else "virtual"},
        retries={"mode": "standard", "total_max_attempts": 2},
        connect_timeout=10,
        proxies={} if is_loopback(storage.url) else None,
        # The default adds a CRC in a trailer, which many compatible stores do not take.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    authority = environ.get("SSL_CERT_FILE") or None
    try:
        return session.client(
            "s3", storage.region, verify=authority, endpoint_url=storage.url, config=config
        )
    except ValueError:
        raise ConfigError(f"{storage.url} is no endpoint for S3; check its host name") from None


@contextlib.contextmanager
def translating_errors(storage: Storage, credential: str) -> Iterator[None]:
    """Turn botocore's exceptions into roba's errors. `credential` names the key to check."""
    try:
        yield
    except ClientError as refused:
        error, status = refused.response["Error"], refused.response["ResponseMetadata"]
        said = f"{error.get('Code', '')} {error.get('Message', '')}"
        raise refusal(storage.url, status["HTTPStatusCode"], said, credential) from None
    except BotoCoreError as problem:
        raise unreachable(storage.url, problem) from None
