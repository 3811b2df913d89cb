"""The store in an S3 bucket."""

import datetime
import mimetypes
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import boto3
import botocore.session
import botocore.utils
import urllib3.exceptions
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from opwatch import locations
from opwatch.errors import OpwatchError
from opwatch.identity import short_hash
from opwatch.store.backend import Details, write_file
from opwatch.store.s3_errors import CutDownloadError, explain, http_status, needs_new_credentials

Reply = TypeVar("Reply")
PAUSES = (0.5, 2.0)  # seconds before each repeat of what botocore does not repeat itself
_CONFIG = Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard", "max_attempts": 3})
_RACE_ATTEMPTS = 5
_PLAIN = (".md", ".sql")


class Bucket:
    def __init__(self, url: str, endpoint: str) -> None:
        self._bucket, _, prefix = url[len("s3://") :].partition("/")
        self._prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        self._endpoint = endpoint
        self._versions: dict[str, str] = {}
        self._client: Any = None
        self.keeps_deleted_files = False
        self._request(lambda _: None)  # makes the client, so that a bad profile is reported before any work

    def address(self, key: str = "") -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}".rstrip("/")

    def put(self, key: str, data: bytes) -> None:
        def put_unless_present(client: Any) -> None:
            for attempt in range(1, _RACE_ATTEMPTS + 1):
                try:
                    client.put_object(**self._object(key), Body=data, IfNoneMatch="*")
                    return
                except ClientError as error:
                    if http_status(error) == 412:  # it exists, perhaps from our own request whose reply was lost
                        return
                    if http_status(error) != 409 or attempt == _RACE_ATTEMPTS:
                        raise
                    time.sleep(0.2 * attempt)

        self._request(put_unless_present)

    def replace(self, key: str, data: bytes) -> None:
        text = "text/plain" if key.endswith(_PLAIN) else mimetypes.guess_type(key)[0]
        kind = f"{text}; charset=utf-8" if text and not key.endswith(".parquet") else "application/octet-stream"
        # Without no-cache, CloudFront goes on serving the replaced file for a day.
        headers = {"ContentType": kind, "CacheControl": "no-cache"}
        self._request(lambda client: client.put_object(**self._object(key), Body=data, **headers))

    def get(self, key: str) -> bytes | None:
        def download(client: Any) -> bytes | None:
            try:
                body = client.get_object(**self._object(key))["Body"]
            except client.exceptions.NoSuchKey:
                return None
            try:
                return bytes(body.read())
            except (BotoCoreError, urllib3.exceptions.HTTPError) as error:  # botocore lets TLS errors through
                raise CutDownloadError(type(error).__name__) from None

        return self._request(download)

    def files(self, prefix: str) -> list[str]:
        return sorted(self.details(prefix))

    def details(self, prefix: str) -> dict[str, Details]:
        def list_all(client: Any) -> dict[str, Any]:
            paginator = client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}{prefix}/")
            return {item["Key"][len(self._prefix) :]: item for page in pages for item in page.get("Contents", ())}

        listed = self._request(list_all)
        self._versions.update((key, item["ETag"]) for key, item in listed.items())
        return {
            key: Details(item["Size"], item["LastModified"].timestamp())
            for key, item in listed.items()
            if ".." not in key.split("/")
        }

    def local_path(self, key: str) -> Path:
        # Files never change, so a copy stays good. The ETag covers a bucket that was emptied and filled again.
        path = locations.cache() / "store" / short_hash(self.address(key), self._versions[key]) / key
        if not path.exists():
            if (data := self.get(key)) is None:
                raise OpwatchError(f"{self.address(key)} was deleted while it was being read. Try again.")
            write_file(path, data)
        return path

    def delete(self, key: str) -> None:
        if self._request(lambda client: client.delete_object(**self._object(key))).get("DeleteMarker"):
            self.keeps_deleted_files = True

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _request(self, send: Callable[[Any], Reply]) -> Reply:
        """Calls `send` with the client, and again after a broken download or with newly fetched credentials."""
        pauses = list(PAUSES)
        while True:
            try:
                client = self._client = self._client or _connect(self._endpoint)
                return send(client)
            except Exception as error:
                if needs_new_credentials(error):
                    self._client = None  # a client never reads a renewed credentials file; a new one does
                if not pauses or not (needs_new_credentials(error) or isinstance(error, CutDownloadError)):
                    if explained := explain(error, self.address(), self._bucket):
                        raise explained from None
                    raise
            time.sleep(pauses.pop(0))


def _connect(endpoint: str) -> Any:
    session = botocore.session.get_session()
    # Parsing every listed file's date with dateutil would take most of a long listing's time.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_moment)
    return boto3.Session(botocore_session=session).client("s3", endpoint_url=endpoint or None, config=_CONFIG)


def _moment(value: Any) -> datetime.datetime:
    if isinstance(value, str) and value.endswith("Z"):  # as in listings; headers have other forms
        return datetime.datetime.fromisoformat(value)
    return botocore.utils.parse_timestamp(value)  # type: ignore[no-any-return]
