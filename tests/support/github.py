"""As much of GitHub's API as posting uses, over a real repository.

With TEST_OPENAPI set, every request and answer is held against GitHub's published description.
"""

import functools
import itertools
import json
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jsonschema

from tests.support.storage import Site

TOKEN, REPO, NUMBER = "ghs_the-jobs-own-token", "team/project", 7
ACTIONS = "github-actions[bot]"
_PULL, _ISSUES = "/repos/{owner}/{repo}/pulls/{pull_number}", "/repos/{owner}/{repo}/issues"
_ROUTES = {
    "/user": "user",
    _PULL: "pull",
    _PULL + "/files": "files",
    _PULL + "/comments": "inline",
    _PULL + "/reviews": "reviews",
    _ISSUES + "/{issue_number}/comments": "comments",
    _ISSUES + "/comments/{comment_id}": "comment",
}
_LONGEST_BODY = 65_536


class GitHub(Site):
    """The pull request leads from the sandbox's `main` to the commit that was last `push`ed."""

    def __init__(self, roba):
        super().__init__(self._answer)
        self._roba, self._ids = roba, itertools.count(1)
        self.login, self.page_size, self.merge_commit = ACTIONS, 100, None
        self.comments, self.inline, self.reviews, self.faults = [], [], [], []
        self.interfere = lambda visit: None
        """May give an answer in place of the real one."""
        self.env = {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": REPO, "GITHUB_TOKEN": TOKEN}
        self.push()

    def push(self):
        self.head = self._roba.git("rev-parse", "HEAD")
        change = ["main...HEAD", "--"]
        names = self._roba.git("diff", "--name-only", "-z", *change).split("\0")[:-1]
        diffs = {name: self._roba.run(["git", "diff", *change, name]).out for name in names}
        self.patches = {name: diff[diff.find("\n@@") + 1 : -1] for name, diff in diffs.items()}

    def add(self, comments, body, login=None, **more):
        number, login = next(self._ids), login or self.login
        user = {"login": login, "type": "Bot" if login.endswith("]") else "User"}
        url = f"{self.url}/{REPO}/pull/{NUMBER}#comment-{number}"
        comments.append({"id": number, "body": body, "user": user, "html_url": url} | more)
        return comments[-1]

    @property
    def writes(self):
        return [visit.method for visit in self.visits if visit.method != "GET"]

    def _answer(self, visit):
        return self.interfere(visit) or self.serve(visit)

    def serve(self, visit):
        if visit.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        url, content = urlsplit(visit.path), json.loads(visit.body or "null")
        known = {"owner": "team", "repo": "project", "pull_number": NUMBER, "issue_number": NUMBER}
        for route, name in _ROUTES.items():
            if found := re.fullmatch(route.format(**known, comment_id=r"(\d+)"), url.path):
                query = dict(parse_qsl(url.query))
                act = getattr(self, f"_{visit.method.lower()}_{name}")
                status, answer, *headers = act(content or query, *map(int, found.groups()))
                if os.environ.get("TEST_OPENAPI"):
                    self.faults += faults_in(route, visit.method, query, content, status, answer)
                return status, "" if answer is None else json.dumps(answer), *headers
        return 404, {"message": "Not Found"}

    def _page(self, items, query):
        size, page = min(int(query.get("per_page", 30)), self.page_size), int(query.get("page", 1))
        link = (
            {"link": f'<{self.url}/x?page={page + 1}>; rel="next"'} if items[page * size :] else {}
        )
        return 200, items[(page - 1) * size : page * size], link

    def _get_user(self, _):
        if self.login.endswith("[bot]"):
            return 403, {"message": "Resource not accessible by integration"}
        return 200, {"login": self.login}

    def _get_pull(self, _):
        return 200, {
            "head": {"sha": self.head, "ref": "feature"},
            "merge_commit_sha": self.merge_commit,
        }

    def _get_files(self, query):
        return self._page([{"filename": n, "patch": p} for n, p in self.patches.items()], query)

    def _get_inline(self, query):
        return self._page(self.inline, query)

    def _get_comments(self, query):
        return self._page(self.comments, query)

    def _post_comments(self, content):
        if len(content["body"]) > _LONGEST_BODY:
            return 422, {"message": "Body is too long"}
        return 201, self.add(self.comments, content["body"])

    def _patch_comment(self, content, number):
        if len(content["body"]) > _LONGEST_BODY:
            return 422, {"message": "Body is too long"}
        (comment,) = (each for each in self.comments if each["id"] == number)
        comment["body"] = content["body"]
        return 200, comment

    def _delete_comment(self, _, number):
        self.comments[:] = [each for each in self.comments if each["id"] != number]
        return 204, None

    def _post_reviews(self, content):
        if content["commit_id"] != self.head or not all(map(self._can_place, content["comments"])):
            return 422, {
                "message": "Unprocessable Entity",
                "errors": ["Line could not be resolved"],
            }
        for comment in content["comments"]:
            self.add(self.inline, **comment)
        return 200, self.add(self.reviews, content["body"])

    def _can_place(self, comment):
        hunks = re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))?", self.patches.get(comment["path"], ""))
        first, last = comment.get("start_line", comment["line"]), comment["line"]
        is_shown = any(int(at) <= first <= last < int(at) + int(count or 1) for at, count in hunks)
        return is_shown and len(comment["body"]) <= _LONGEST_BODY


@functools.cache
def _description():
    return json.loads(Path(os.environ["TEST_OPENAPI"]).read_bytes())


def faults_in(route, method, query, content, status, answer):
    """An answer may lack fields. Neither side may have one that the description lacks."""
    operation = _description()["paths"][route][method.lower()]
    parameters = {_followed(each)["name"] for each in operation.get("parameters", [])}
    faults = [f"unknown parameter {name}" for name in query.keys() - parameters]
    if not (response := operation["responses"].get(str(status))):
        return [*faults, f"{method} {route} never answers {status}"]
    for value, part, is_whole in (
        (content, operation.get("requestBody"), True),
        (answer, response, False),
    ):
        if value is not None:
            schema = _closed(_followed(part)["content"]["application/json"]["schema"], is_whole)
            errors = jsonschema.Draft7Validator(schema).iter_errors(value)
            faults += [f"{method} {route}: {error.message[:300]}" for error in errors]
    return faults


def _followed(part):
    steps = part["$ref"].split("/")[1:] if "$ref" in part else None
    return functools.reduce(dict.get, steps, _description()) if steps else part


def _closed(schema, is_whole):
    """OpenAPI 3.0's schema as JSON Schema, with no room for further properties."""
    schema = dict(_followed(schema))
    if schema.get("nullable") and "type" in schema:
        schema["type"] = [schema["type"], "null"]
    if "properties" in schema:
        properties = {name: _closed(each, is_whole) for name, each in schema["properties"].items()}
        schema |= {"properties": properties, "additionalProperties": False}
    if "items" in schema:
        schema["items"] = _closed(schema["items"], is_whole)
    for key in schema.keys() & {"oneOf", "anyOf", "allOf"}:
        schema["anyOf"] = [_closed(each, is_whole) for each in schema.pop(key)]
    return schema if is_whole else schema | {"required": []}
