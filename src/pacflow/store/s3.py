"""Files on S3 as well as on the local disk."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pacflow.errors import RunError, UserError
from pacflow.store.files import FileInfo, Files, is_hidden, is_remote, written_aside
from pacflow.store.lease import confirm_leases, leased
from pacflow.store.path import content_key

# Several S3-compatible stores refuse the checksums that boto3 adds unasked. MLflow's own client reads these too.
for _variable in "AWS_REQUEST_CHECKSUM_CALCULATION", "AWS_RESPONSE_CHECKSUM_VALIDATION":
    os.environ.setdefault(_variable, "when_required")
SILENCE_SECONDS = 20
_MISSING = {"404", "NoSuchKey"}
_REFUSED = {"403", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "NoSuchBucket"}


class S3Files(Files):
    """boto3 takes its endpoint and credentials from the standard `AWS_*` variables."""

    def __init__(self, downloads: Path) -> None:
        self._downloads = downloads
        self._silent_until = 0.0

    @cached_property
    def _client(self) -> Any:
        import boto3  # a second of start-up that runs on local folders need not pay
        from botocore.config import Config

        retries = {"mode": "standard", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS") or 7)}
        config = Config(max_pool_connections=32, retries=retries, connect_timeout=10, read_timeout=SILENCE_SECONDS)
        client = boto3.Session().client("s3", config=config)
        client.meta.events.register_first("needs-retry.s3", self._give_up_on_silence)
        return client

    def _give_up_on_silence(self, attempts: int, caught_exception: Exception | None = None, **_: Any) -> None:
        """A refusal is quick and worth many retries. Waiting out each of them would take minutes for every call."""
        from botocore.exceptions import ConnectTimeoutError, ReadTimeoutError

        if attempts > 1 and isinstance(caught_exception, ReadTimeoutError | ConnectTimeoutError):
            self._silent_until = time.monotonic() + SILENCE_SECONDS
            raise caught_exception

    @contextmanager
    def _request(self, uri: str) -> Iterator[dict[str, str]]:
        """The bucket and key for a call, whose failure is explained."""
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

        scheme, _, path = uri.partition("://")
        if scheme != "s3":
            raise UserError(f"{uri} is neither a path nor an s3:// address.")
        bucket, _, key = path.partition("/")
        if time.monotonic() < self._silent_until:
            raise RunError(f"S3 did not answer for {uri}: it has gone silent. Run the same command again to continue.")
        try:
            yield {"Bucket": bucket, "Key": key}
        except NoCredentialsError:
            raise UserError(f"No credentials for {uri}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from None
        except ParamValidationError:
            raise UserError(f"{uri} is not a valid address. Write s3://bucket/prefix.") from None
        except ClientError as error:
            code = error.response["Error"]["Code"]
            if code in _MISSING:
                raise FileNotFoundError(2, "No such file", uri) from None
            if code in _REFUSED:
                raise UserError(f"S3 refused {uri} ({code}). Check the bucket and the AWS_* variables.") from None
            raise RunError(f"S3 failed on {uri} ({code}). Run the same command again to continue.") from error
        except BotoCoreError as error:
            raise RunError(f"S3 did not answer for {uri}: {error}. Run the same command again to continue.") from error

    def stat(self, uri: str) -> FileInfo | None:
        if not is_remote(uri):
            return super().stat(uri)
        try:
            with self._request(uri) as target:
                if not target["Key"]:
                    return None
                head = self._client.head_object(**target)
        except FileNotFoundError:
            return None
        return FileInfo(uri, head["ContentLength"], head["ETag"], head["LastModified"].timestamp())

    def walk(self, uri: str) -> list[FileInfo]:
        if not is_remote(uri):
            return super().walk(uri)
        found = []
        with self._request(uri) as target:
            prefix = f"{target['Key']}/" if target["Key"] else ""  # the slash keeps siblings that share the prefix out
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=target["Bucket"], Prefix=prefix):
                for item in page.get("Contents", []):
                    below = item["Key"].removeprefix(prefix)
                    if below and not below.endswith("/") and not any(map(is_hidden, below.split("/"))):
                        modified = item["LastModified"].timestamp()
                        found.append(FileInfo(f"{uri}/{below}", item["Size"], item["ETag"], modified))
        return sorted(found)

    def children(self, uri: str) -> list[str]:
        if not is_remote(uri):
            return super().children(uri)
        with self._request(uri) as target:
            prefix = f"{target['Key']}/".lstrip("/")
            paginator = self._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=target["Bucket"], Prefix=prefix, Delimiter="/")
            keys = pages.search("[CommonPrefixes[].Prefix, Contents[].Key][]")
            names = [key.removeprefix(prefix) for key in keys if key]
        return sorted(name for name in names if name and not is_hidden(name))

    def read(self, uri: str) -> bytes:
        if not is_remote(uri):
            return super().read(uri)
        with self._request(uri) as target:
            return self._client.get_object(**target)["Body"].read()

    def write(self, uri: str, *parts: bytes | memoryview) -> None:
        if not is_remote(uri):
            return super().write(uri, *parts)
        self.confirm_locks()
        with self._request(uri) as target:
            self._client.put_object(**target, Body=b"".join(parts))
        return None

    def upload(self, path: Path, uri: str) -> None:
        if not is_remote(uri):
            return super().upload(path, uri)
        self.confirm_locks()
        with self._request(uri) as target, path.open("rb") as file:
            self._client.upload_fileobj(file, **target)
        return None

    def fetch(self, uri: str) -> Path:
        if not is_remote(uri):
            return super().fetch(uri)
        info = self.stat(uri)
        if info is None:
            raise FileNotFoundError(2, "No such file", uri)
        path = self._downloads / content_key(info) / uri.rpartition("/")[2]
        if not path.exists():
            with self._request(uri) as target, written_aside(path) as scratch:
                self._client.download_file(**target, Filename=str(scratch))
        os.utime(path.parent)  # cleaning up spares what is in use
        return path

    def delete(self, uri: str) -> None:
        if not is_remote(uri):
            return super().delete(uri)
        self.confirm_locks()
        with self._request(uri) as target:
            self._client.delete_object(**target)
        return None

    def remove(self, uri: str) -> None:
        if not is_remote(uri):
            return super().remove(uri)
        for target in [file.uri for file in self.walk(uri)] or [uri]:
            self.delete(target)
        return None

    def confirm_locks(self) -> None:
        confirm_leases()

    @contextmanager
    def lock(self, uri: str, waiting: Callable[[], None]) -> Iterator[None]:
        local = str(self._downloads / ".leases" / content_key(uri)) if is_remote(uri) else uri
        with super().lock(local, waiting):
            if not is_remote(uri):
                yield
                return
            if not (owner := Path(f"{local}.owner")).exists():  # it outlives a killed holder, and names its successor
                self.write(str(owner), uuid.uuid4().bytes)
            with leased(self, uri, owner.read_bytes(), waiting):
                yield

    def excludes(self, uri: str) -> bool:
        """Whether the server heeds the conditions on which a lock rests. Some accept them, and write all the same."""
        first = self.replace(uri, None, b"first")
        second = first and self.replace(uri, first, b"second")
        is_heeded = bool(second) and not any(self.replace(uri, stale, b"third") for stale in (None, first))
        self.delete(uri)
        return is_heeded

    def replace(self, uri: str, stamp: str | None, content: bytes) -> str | None:
        """Write only if the object has this stamp, or for None is absent. Returns its new stamp if it was written."""
        from botocore.exceptions import ClientError

        condition = {"IfMatch": stamp} if stamp else {"IfNoneMatch": "*"}
        with self._request(uri) as target:
            try:
                return self._client.put_object(**target, Body=content, **condition)["ETag"]
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] not in (409, 412, 404 if stamp else None):
                    raise
        return None
