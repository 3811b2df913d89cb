"""A GitHub that checks each request, and each of its own replies, against GitHub's OpenAPI description."""

import json
import re
import subprocess
import tarfile
import tempfile
from urllib.parse import urlsplit

import httpx
import jsonschema

from opwatch import locations

PACKAGE = "@octokit/openapi@24.0.0"
NOW = "2024-01-01T12:00:00Z"


def description():
    kept = locations.cache() / f"github-{PACKAGE.rpartition('@')[2]}.json"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            name = subprocess.check_output(["npm", "pack", "--silent", PACKAGE], cwd=folder, text=True).strip()
            with tarfile.open(f"{folder}/{name}") as archive:
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(archive.extractfile("package/generated/api.github.com.json").read())
    return json.loads(kept.read_bytes(), object_hook=_spell_out_null)


def _spell_out_null(schema):
    """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
    if schema.get("nullable") is not True:
        return schema
    return {"anyOf": [{"type": "null"}, {key: value for key, value in schema.items() if key != "nullable"}]}


class GitHub:
    def __init__(self):
        self._api, self.issues, self.comments, self.operations = description(), [], [], set()

    def request(self, method, url, params=None, json=None, **_):
        path, operation = urlsplit(url).path, self._operation(method, url)
        self.operations.add(operation["operationId"])
        declared = {each["name"]: each["schema"] for each in map(self._follow, operation["parameters"])}
        for name, value in (params or {}).items():
            self._check(value, declared[name])
        if json == {}:  # the check of a token, which is meant to be invalid
            status, reply = 422, {"message": "Invalid request.", "documentation_url": "https://docs.github.com/rest"}
        else:
            if json is not None:
                schema = operation["requestBody"]["content"]["application/json"]["schema"]
                self._check(json, {**schema, "additionalProperties": False})
            status, reply = self._answer(operation["operationId"], path, params, json)
        self._check(reply, self._follow(operation["responses"][str(status)])["content"]["application/json"]["schema"])
        return httpx.Response(status, json=reply)

    def _answer(self, operation, path, params, body):
        number = int((re.findall(r"issues/(\d+)", path) or [len(self.issues) + 1])[0])
        if "labels" in (body or {}):
            body = {key: value for key, value in body.items() if key != "assignees"}
            body["labels"] = [{"name": name} for name in body["labels"]]
        match operation:
            case "repos/get":
                # GitHub's own example lacks fields that its description requires, there and in the repositories within.
                example = self._example("full-repository-default-response") | {
                    "language": "C",
                    "has_discussions": False,
                }
                return 200, {key: example[key] for key in example.keys() - {"source", "parent", "template_repository"}}
            case "issues/list-for-repo":
                return 200, [issue for issue in self.issues if issue["state"] == params["state"]]
            case "issues/create":
                fresh = {"number": number, "state": "open", "state_reason": None, "labels": []}
                self.issues.append({**self._example("issue"), **fresh, **body})
                del self.issues[-1]["pull_request"]
                return 201, self.issues[-1]
            case "issues/get":
                return 200, self.issues[number - 1]
            case "issues/update":
                if state := body.get("state"):
                    closed = state == "closed"
                    body |= {
                        "state_reason": "completed" if closed else "reopened",
                        "closed_at": NOW if closed else None,
                    }
                self.issues[number - 1] |= body
                return 200, self.issues[number - 1]
            case "issues/list-comments":
                return 200, self.comments
            case "issues/create-comment":
                self.comments.append(self._example("issue-comment") | body)
                return 201, self.comments[-1]

    def _operation(self, method, url):
        (operation,) = (
            methods[method.lower()]
            for template, methods in self._api["paths"].items()
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), url.removeprefix("https://api.github.com"))
        )
        return operation

    def _example(self, name):
        return dict(self._api["components"]["examples"][name]["value"])

    def _follow(self, part):
        *_, kind, name = part.get("$ref", "/").split("/")
        return self._api["components"][kind][name] if name else part

    def _check(self, value, schema):
        jsonschema.Draft4Validator({"allOf": [schema], "components": self._api["components"]}).validate(value)
