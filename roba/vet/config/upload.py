"""The `[vet.upload]` table, which says where the bundles of reviews are sent."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from roba.system.urls import is_exposed
from roba.vet.field_types import LOWERCASE, Seconds, Table, Url, Variable, usable_key


def matching(pattern: str, remedy: str) -> AfterValidator:
    """Return a validator that requires a match of `pattern`, and otherwise says `remedy`."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(remedy)
        return text

    return AfterValidator(check)


def _prefix(text: str) -> str:
    folders = [folder for folder in text.split("/") if folder]
    if not text.isprintable() or {".", ".."} & set(folders) or len(text.encode()) > 512:
        raise ValueError("use a short path such as team/reviews, without `.` or `..`")
    return "/".join(folders)


BucketName = Annotated[str, matching(r"[\w][\w.-]{2,254}", "give the bucket's bare name")]
Region = Annotated[str, matching(r"(?i)[a-z\d]+(-[a-z\d]+)*", "use a region such as us-east-1")]
Prefix = Annotated[str, AfterValidator(_prefix)]


class Storage(Table):
    """A place in an S3-compatible store."""

    endpoint: Url | None = None
    """The URL of the store, or of the broker."""
    bucket: BucketName | None = None
    """For s3: the bucket."""
    prefix: Prefix = ""
    """For s3: the folder in the bucket."""
    region: Region = "us-east-1"
    """For s3: the region that requests are signed for."""
    path_style: bool = False
    """For s3: name the bucket in the path, not in the host."""
    allow_insecure_http: bool = False
    """Permit plain HTTP beyond loopback, on a network that you trust."""

    @property
    def url(self) -> str:
        return self.endpoint or ""

    def key(self, *parts: str) -> str:
        """Return the object key for these path parts, under the prefix."""
        return "/".join(filter(None, (self.prefix, *parts)))


class Upload(Storage):
    """Where the bundles of reviews go."""

    enabled: bool = False
    """Upload each review once it is reported."""
    backend: Annotated[Literal["s3", "presigned"], LOWERCASE] = "s3"
    """s3 for a store, or presigned for a broker."""
    timeout: Annotated[Seconds, Field(gt=0)] = 30
    """Time for one upload (30s)."""
    access_key_env: Variable = "ROBA_UPLOAD_ACCESS_KEY"
    """For s3: the variable that holds the access key."""
    secret_key_env: Variable = "ROBA_UPLOAD_SECRET_KEY"
    """For s3: the variable that holds the secret key."""
    session_token_env: Variable | None = None
    """For s3: the variable that holds the session token of temporary keys."""
    token_env: Variable | None = None
    """For presigned: the variable that holds the bearer token (ROBA_UPLOAD_TOKEN)."""
    token: SecretStr | None = None
    """For presigned: the token itself. Prefer `token_env`, which beats it."""

    @property
    def is_in_use(self) -> bool:
        return self.enabled or self.endpoint is not None

    @property
    def destination(self) -> str:
        if self.backend == "presigned":
            return f"the broker at {self.url}"
        return f"s3://{self.bucket or '?'}/{self.prefix}".rstrip("/") + f" at {self.url}"

    @property
    def variables(self) -> list[str]:
        """The variables that hold this backend's credentials. A literal token needs none."""
        if self.backend == "s3":
            return [
                *filter(None, (self.access_key_env, self.secret_key_env, self.session_token_env))
            ]
        return [] if self.token and not self.token_env else [self.token_env or "ROBA_UPLOAD_TOKEN"]

    @property
    def fault(self) -> str | None:
        """What is wrong with the table, if anything. It stops an upload, but not a review."""
        for key in ("endpoint", "bucket") if self.backend == "s3" else ("endpoint",):
            if not getattr(self, key):
                return f"the {self.backend} backend needs `vet.upload.{key}`"
        if is_exposed(self.url) and not self.allow_insecure_http:
            return (
                "`vet.upload.endpoint` is not encrypted; use https, or on a network that you "
                "trust set `allow_insecure_http`"
            )
        return None

    def credentials(self, environ: Mapping[str, str]) -> list[str]:
        """Return the credentials in the order of `variables`, or raise if one is missing."""
        found = [(name, environ.get(name, "")) for name in self.variables]
        found = found or [("`vet.upload.token`", self._literal_token)]
        return [usable_key(source, key, self.url) for source, key in found]

    def secrets(self, environ: Mapping[str, str]) -> set[str]:
        """Return the credentials of both backends that are set, so that they can be redacted."""
        names = (self.access_key_env, self.secret_key_env, self.session_token_env, self.token_env)
        values = {environ.get(name, "").strip() for name in (*names, *self.variables) if name}
        return (values | {self._literal_token}) - {""}

    @property
    def _literal_token(self) -> str:
        return self.token.get_secret_value().strip() if self.token else ""
