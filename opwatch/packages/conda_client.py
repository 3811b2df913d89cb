"""The program that talks to conda-forge. It runs in a process of its own, since only an exit ends rattler's threads.

conda_client.py listed|exact|solved PREFIX CACHE SPEC...

The channel's address is in $OPWATCH_CONDA_CHANNEL, because it may hold a password.
"""

import asyncio
import base64
import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import rattler
from rattler.exceptions import SolverError
from rattler.networking import AddHeadersMiddleware, AuthenticationMiddleware, Client, MirrorMiddleware

NO_SUCH_PACKAGES = 2  # the exit status if the channel answers, and lacks what is needed


class Channel:
    """rattler writes a channel's address into each environment, so it gets the login and the token separately."""

    def __init__(self, address: str) -> None:
        if "://" not in address:
            address = rattler.Channel(address).base_url
        parts = urlsplit(address.rstrip("/") + "/")
        login, _, host = parts.netloc.rpartition("@")
        with_token = f"{parts.scheme}://{host}{parts.path}"
        self._address = re.sub(r"/t/[^/]+/", "/", with_token, count=1)
        header = {"Authorization": f"Basic {base64.b64encode(unquote(login).encode()).decode()}"}
        self.client = Client(
            [
                MirrorMiddleware({self._address: [with_token]} if with_token != self._address else {}),
                AddHeadersMiddleware(lambda asked, _: header if login and asked == parts.hostname else None),
                AuthenticationMiddleware(),  # from ~/.netrc and rattler's own file of credentials
            ]
        )
        self._gateway = rattler.Gateway(client=self.client)

    async def matching(self, specs: list[str]) -> list[rattler.RepoDataRecord]:
        """Every package file that matches one of the specs."""
        records = []
        for found in await self._gateway.query([self._address], ["linux-64", "noarch"], specs, recursive=False):
            records.extend(found)
        return records

    async def exact(self, specs: list[str]) -> list[rattler.RepoDataRecord]:
        """One file for each spec, without its dependencies."""
        by_name = {record.name.normalized: record for record in await self.matching(specs)}
        for spec in specs:
            if spec.split()[0] not in by_name:
                raise LookupError(f"it has no {spec}")
        return list(by_name.values())

    async def solved(self, specs: list[str]) -> list[rattler.RepoDataRecord]:
        """The specs with their dependencies. A CUDA build can be chosen on a host that has no GPU."""
        overrides = rattler.VirtualPackageOverrides(cuda=rattler.Override.string("99"))
        host = rattler.VirtualPackage.detect(overrides)
        return await rattler.solve([self._address], specs, gateway=self._gateway, virtual_packages=host)


async def main(how: str, prefix: str, cache: str, *specs: str) -> None:
    channel = Channel(os.environ["OPWATCH_CONDA_CHANNEL"])
    if how == "listed":
        print(*{str(record.version) for record in await channel.matching(list(specs))}, flush=True)
        return
    choose = channel.exact if how == "exact" else channel.solved
    records = await choose(list(specs))
    cache_dir = Path(cache) if cache else None
    await rattler.install(records, prefix, cache_dir=cache_dir, show_progress=False, client=channel.client)


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(NO_SUCH_PACKAGES if isinstance(error, LookupError | SolverError) else 1)
    os._exit(0)
