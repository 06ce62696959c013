"""Uploads through a broker. The token goes only to the broker, and the bundle to the store."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from roba.errors import RobaError
from roba.system.http import Response, exchange, refusal
from roba.system.urls import is_loopback, is_plaintext, origin_of
from roba.vet.config.upload import Upload
from roba.vet.upload.protocol import (
    MESSAGE_LIMIT,
    RUNS_PATH,
    Completion,
    Confirmation,
    Declaration,
    Offer,
)

Reply = TypeVar("Reply", bound=BaseModel)


def send(upload: Upload, environ: Mapping[str, str], declared: Declaration, bundle: bytes) -> str:
    """Declare the bundle, upload it, have the broker confirm it, and return its location."""
    (token,) = upload.credentials(environ)
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}

    def ask(path: str, message: BaseModel, shape: type[Reply]) -> Reply:
        url, content = upload.url + path, message.model_dump_json().encode()
        answer = exchange("POST", url, MESSAGE_LIMIT, headers, content)
        _require_success(url, answer, "".join(upload.variables) or "`vet.upload.token`")
        try:
            return shape.model_validate_json(answer.body)
        except ValidationError:
            raise RobaError(f"{upload.url} did not answer as a broker does; check it") from None

    offer = ask(RUNS_PATH, declared, Offer)
    require_safe_store(offer.url, upload)
    _require_success(offer.url, exchange("PUT", offer.url, MESSAGE_LIMIT, offer.headers, bundle))
    completion = Completion(completion_token=offer.completion_token)
    confirmed = ask(f"{RUNS_PATH}/{declared.run_id}/complete", completion, Confirmation)
    if confirmed.model_dump(exclude={"location"}) != declared.model_dump():
        raise RobaError(f"{upload.url} confirmed another bundle than the one that was sent")
    return confirmed.location


def require_safe_store(url: str, upload: Upload) -> None:
    """Raise if the broker's URL is plain HTTP, unless both are local or the user allows it."""
    is_local = is_loopback(url) and is_loopback(upload.url)
    if is_plaintext(url) and not (is_local or upload.allow_insecure_http):
        raise RobaError(
            f"the broker named {origin_of(url)}, which is not encrypted; on a network that you "
            "trust, set `vet.upload.allow_insecure_http`"
        )


def _require_success(url: str, answer: Response, credential: str | None = None) -> None:
    if not answer.is_success:
        said = answer.body.decode(errors="replace")
        if answer.location:
            said = f"a redirect to {origin_of(answer.location)}, which an upload does not follow"
        raise refusal(url, answer.status, said, credential)
