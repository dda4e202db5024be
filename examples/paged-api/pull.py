import json
from collections.abc import Iterator
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from headrace import Context, Page, Retry


def orders(cursor: int | None, context: Context) -> Iterator[Page]:
    """Each page is committed with the id of its last order, after which the next run goes on."""
    last_id = cursor or 0
    headers = {"Authorization": f"Bearer {context.secrets['token']}"}
    while True:
        request = Request(f"{context.properties['url']}/orders?after={last_id}", headers=headers)
        try:
            with urlopen(request, timeout=60) as response:
                page = json.load(response)
        except HTTPError as error:
            if error.code in (429, 503):
                raise Retry(f"the API is busy ({error.code})") from error
            raise
        if not page:
            return
        last_id = page[-1]["id"]
        yield Page(page, cursor=last_id)
