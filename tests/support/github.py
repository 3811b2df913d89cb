"""A GitHub that checks each request, and each of its own replies, against GitHub's OpenAPI description."""

import functools
import json
import re
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass, field

import httpx
import jsonschema

from opwatch import locations

PACKAGE = "@octokit/openapi@24.0.0"
VERSION = "2026-03-10"  # it only takes fields away, so what works with it works with the version before
HOME = "team/mxnet"
PAGE = 2  # items, so that a few issues make several pages
NOW = "2024-01-01T12:00:00Z"


@functools.cache
def description():
    kept = locations.cache() / f"github-{PACKAGE.rpartition('@')[2]}.json"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            name = subprocess.check_output(["npm", "pack", "--silent", PACKAGE], cwd=folder, text=True).strip()
            with tarfile.open(f"{folder}/{name}") as archive:
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(archive.extractfile("package/generated/api.github.com.json").read())
    return json.loads(kept.read_bytes(), object_hook=lambda part: _spell_out_null(_in_version(part)))


def _in_version(part):
    """The description is of the first version, with the changes of later ones as patches."""
    for change in part.get("x-github-breaking-changes", ()):
        if change["version"] > VERSION:
            continue
        if isinstance(change.get("patch"), dict):
            part = _merged(part, change["patch"])
        elif isinstance(change.get("patch"), list):
            for step in change["patch"]:
                if step["op"] == "remove" and (removed := re.fullmatch(r"/value/([a-z_]+)", step["path"])):
                    del part["value"][removed[1]]
    return part


def _merged(original, patch):
    if not (isinstance(original, dict) and isinstance(patch, dict)):
        return patch
    changed = {key: _merged(original.get(key), value) for key, value in patch.items() if value is not None}
    return {key: value for key, value in original.items() if key not in patch} | changed


def _spell_out_null(schema):
    """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
    if schema.get("nullable") is not True:
        return schema
    return {"anyOf": [{"type": "null"}, {key: value for key, value in schema.items() if key != "nullable"}]}


@dataclass
class Repository:
    id: int
    name: str
    may_write: bool = True
    issues: dict = field(default_factory=dict)
    comments: dict = field(default_factory=dict)
    gone: dict = field(default_factory=dict)  # by number: a status, or the address that it was transferred to


class GitHub:
    """`request` takes the place of httpx's. `fault` may answer a request in GitHub's place."""

    def __init__(self, root="https://api.github.com"):
        self._api, self.root, self.operations, self.requests = description(), root, set(), []
        self.repositories, self._names, self.headers, self.fault = [], {}, {}, lambda _: None
        self.link_root = root  # a proxy can make it another host
        self.home = self.add_repository(HOME)

    def add_repository(self, name, may_write=True):
        self.repositories.append(repository := Repository(len(self.repositories), name, may_write))
        self._names[name] = repository
        return repository

    def add_issue(self, repository, **fields):
        number = len(repository.issues) + len(repository.gone) + 1
        issue = {**self._example("issue"), "state": "open", "state_reason": None, "labels": [], "locked": False}
        del issue["pull_request"]
        repository.issues[number], repository.comments[number] = issue | fields | {"number": number}, []
        return repository.issues[number]

    def transfer(self, number, target):
        moved = self.add_issue(target, **self.home.issues.pop(number))
        self.home.gone[number] = f"{self.root}/repositories/{target.id}/issues/{moved['number']}"
        return moved

    def remove(self, number, answer):
        del self.home.issues[number]
        self.home.gone[number] = answer

    def rename(self, name):
        self.home.name, self._names[name] = name, self.home

    def request(self, method, url, **options):
        with httpx.Client(transport=httpx.MockTransport(self._handle), trust_env=False) as client:
            return client.request(method, url, **options)

    def _handle(self, request):
        self.requests.append(request)
        if reply := self.fault(request):
            return reply
        address = str(request.url.copy_with(query=None))
        found = re.fullmatch(rf"{re.escape(self.root)}/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)", address)
        if not found or (found[1] and found[1] not in self._names):
            return httpx.Response(404, json={"message": "Not Found"})
        repository, path = self._names[found[1]] if found[1] else self.repositories[int(found[2])], found[3]
        if found[1] and found[1] != repository.name:
            target = httpx.URL(f"{self.root}/repositories/{repository.id}{path}", params=request.url.params)
            return httpx.Response(301 if request.method == "GET" else 307, headers={"location": str(target)})
        operation, headers = self._operation(request.method, f"/repos/{repository.name}{path}"), dict(self.headers)
        self.operations.add(operation["operationId"])
        body = json.loads(request.content or "null")
        self._check_request(operation, request.url.params, body)
        number = int((re.findall(r"issues/(\d+)", path) or [0])[0])
        status, reply = self._refusal(repository, number, path, body, headers) or self._answer(
            operation["operationId"], repository, number, request.url.params, body
        )
        if isinstance(reply, list):
            status, reply = self._page(reply, f"/repositories/{repository.id}{path}", request.url.params, headers)
        self._check(reply, self._follow(operation["responses"][str(status)])["content"]["application/json"]["schema"])
        return httpx.Response(status, json=reply, headers=headers)

    def _check_request(self, operation, params, body):
        declared = {each["name"]: each["schema"] for each in map(self._follow, operation["parameters"])}
        for name, value in params.items():
            if name != "after":  # the cursor is only in GitHub's links, not in its description
                self._check(int(value) if value.isdecimal() else value, declared[name])
        if body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            self._check(body, {**schema, "additionalProperties": False})

    def _refusal(self, repository, number, path, body, headers):
        if number and number not in repository.issues:
            answer = repository.gone.get(number, 404)
            if isinstance(answer, str) and not path.endswith("comments"):
                headers["location"] = answer
                return 301, _error("Moved Permanently")
            return (410, _error("This issue was deleted")) if answer == 410 else (404, _error("Not Found"))
        if body is not None and not repository.may_write:
            return 403, _error("Resource not accessible by personal access token")
        if body and path.endswith("comments") and repository.issues[number]["locked"]:
            return 403, _error("Unable to create comment because issue is locked.")
        return (422, _error("Invalid request.")) if body == {} else None

    def _answer(self, operation, repository, number, params, body):
        site = f"https://github.com/{repository.name}"

        def shown(issue):
            return issue | {"html_url": f"{site}/issues/{issue['number']}"}

        if "labels" in (body or {}):
            body = {key: value for key, value in body.items() if key != "assignees"}
            body["labels"] = [{"name": name} for name in body["labels"]]
        match operation:
            case "repos/get":
                # GitHub's own example lacks fields that its description requires, there and in the repositories within.
                example = self._example("full-repository-default-response")
                example |= {"language": "C", "has_discussions": False, "full_name": repository.name, "html_url": site}
                return 200, {key: example[key] for key in example.keys() - {"source", "parent", "template_repository"}}
            case "issues/list-for-repo":
                return 200, [
                    shown(each) for each in reversed(repository.issues.values()) if each["state"] == params["state"]
                ]
            case "issues/create":
                return 201, shown(self.add_issue(repository, **body))
            case "issues/get":
                return 200, shown(repository.issues[number])
            case "issues/update":
                if state := body.get("state"):
                    closed = state == "closed"
                    body |= {
                        "state_reason": "completed" if closed else "reopened",
                        "closed_at": NOW if closed else None,
                    }
                repository.issues[number] |= body
                return 200, shown(repository.issues[number])
            case "issues/list-comments":
                return 200, repository.comments[number]
            case "issues/create-comment":
                repository.comments[number].append(self._example("issue-comment") | body)
                return 201, repository.comments[number][-1]

    def _page(self, items, path, params, headers):
        """As in a large repository, where a later page of issues is only to be had by its cursor."""
        page = int(params.get("page", 1))
        if path.endswith("issues") and page > 1 and params.get("after") != f"cursor{page}==":
            return 422, _error("Pagination with the page parameter is not supported for large datasets")
        if len(items) > page * PAGE:
            following = params.merge({"page": page + 1, "after": f"cursor{page + 1}=="})
            headers["link"] = f'<{self.link_root}{path}?{following}>; rel="next"'
        return 200, items[(page - 1) * PAGE : page * PAGE]

    def _operation(self, method, path):
        (operation,) = (
            methods[method.lower()]
            for template, methods in self._api["paths"].items()
            if template.count("/") == path.count("/") and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
        )
        return operation

    def _example(self, name):
        return dict(self._api["components"]["examples"][name]["value"])

    def _follow(self, part):
        *_, kind, name = part.get("$ref", "/").split("/")
        return self._api["components"][kind][name] if name else part

    def _check(self, value, schema):
        jsonschema.Draft4Validator({"allOf": [schema], "components": self._api["components"]}).validate(value)


def _error(message):
    return {"message": message, "documentation_url": "https://docs.github.com/rest"}
