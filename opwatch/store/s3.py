"""The store in an S3 bucket."""

import contextlib
import datetime
import mimetypes
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
import botocore.session
import botocore.utils
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError

from opwatch import locations
from opwatch.errors import InputError, OpwatchError
from opwatch.identity import short_hash
from opwatch.store.backend import Details, write_once

_CREDENTIALS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (or the profile or role), and the bucket's policy."
_CONFIG = Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard", "max_attempts": 3})
_RACE_ATTEMPTS = 5
_PLAIN = (".md", ".sql")


class Bucket:
    def __init__(self, url: str, endpoint: str) -> None:
        self._bucket, _, prefix = url[len("s3://") :].partition("/")
        self._prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        self._versions: dict[str, str] = {}
        with self._explained():
            session = botocore.session.get_session()
            # Parsing every listed file's date with dateutil would take most of a long listing's time.
            session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_moment)
            self._client = boto3.Session(botocore_session=session).client(
                "s3", endpoint_url=endpoint or None, config=_CONFIG
            )

    def address(self, key: str = "") -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}".rstrip("/")

    def put(self, key: str, data: bytes) -> None:
        with self._explained():
            for attempt in range(1, _RACE_ATTEMPTS + 1):
                try:
                    self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, IfNoneMatch="*")
                    return
                except ClientError as error:
                    if _http_status(error) == 412:  # it exists, perhaps from our own request whose reply was lost
                        return
                    if _http_status(error) != 409 or attempt == _RACE_ATTEMPTS:
                        raise
                    time.sleep(0.2 * attempt)

    def replace(self, key: str, data: bytes) -> None:
        kind = f"{mimetypes.guess_type(key)[0] if not key.endswith(_PLAIN) else 'text/plain'}; charset=utf-8"
        with self._explained():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, ContentType=kind)

    def get(self, key: str) -> bytes | None:
        with self._explained(), contextlib.suppress(self._client.exceptions.NoSuchKey):
            return bytes(self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read())
        return None

    def files(self, prefix: str) -> list[str]:
        return sorted(self.details(prefix))

    def details(self, prefix: str) -> dict[str, Details]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=f"{self._prefix}{prefix}/"
        )
        with self._explained():
            listed = {item["Key"][len(self._prefix) :]: item for page in pages for item in page.get("Contents", ())}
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
            write_once(path, data)
        return path

    def delete(self, key: str) -> None:
        with self._explained():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Only the error's code is repeated: S3's own text can quote the access key."""
        try:
            yield
        except ClientError as error:
            code = error.response["Error"].get("Code")
            if code == "NoSuchBucket":
                raise InputError(
                    f"The bucket {self._bucket} does not exist. Create it, or correct store.url."
                ) from None
            if _http_status(error) in (401, 403):
                raise InputError(f"{self.address()} refuses the credentials ({code}). {_CREDENTIALS}") from None
            if _http_status(error) in (301, 400, 404):
                raise InputError(
                    f"{self.address()} answers {code}. Check store.url, store.endpoint and the region."
                ) from None
            raise OpwatchError(f"{self.address()} answers {code}. Check the server, and try again.") from None
        except (ConnectionError, HTTPClientError) as error:
            raise OpwatchError(
                f"Cannot reach {self.address()} ({type(error).__name__}). Check store.endpoint and the network."
            ) from None
        except BotoCoreError as error:
            raise InputError(f"Cannot use {self.address()}: {' '.join(str(error).split())}. {_CREDENTIALS}") from None


def _moment(value: Any) -> datetime.datetime:
    if isinstance(value, str) and value.endswith("Z"):  # as in listings; headers have other forms
        return datetime.datetime.fromisoformat(value)
    return botocore.utils.parse_timestamp(value)  # type: ignore[no-any-return]


def _http_status(error: ClientError) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])
