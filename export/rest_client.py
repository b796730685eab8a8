"""Calls a signature over TF Serving's REST API, with nothing but the standard library.

python export/rest_client.py embed_text '{"text": "Red enamel mug"}'
python export/rest_client.py rank '{"footprint": ["camping-1"], "candidates": [""], "k": 6}'
"""

import argparse
import json
import sys
import urllib.error
import urllib.request
from typing import Any


def build_request(server: str, signature: str, instances: list[dict[str, Any]]) -> urllib.request.Request:
    """The row format: one dict of the signature's inputs for each row."""
    body = json.dumps({"signature_name": signature, "instances": instances}).encode()
    return urllib.request.Request(f"{server}/v1/models/cplsh:predict", body, {"Content-Type": "application/json"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("signature")
    parser.add_argument("instances", type=json.loads, nargs="+")
    parser.add_argument("--server", default="http://localhost:8501")
    try:
        with urllib.request.urlopen(build_request(**vars(parser.parse_args())), timeout=30) as reply:
            print(json.dumps(json.load(reply)["predictions"], ensure_ascii=False))
    except urllib.error.HTTPError as error:
        sys.exit(error.read().decode())


if __name__ == "__main__":
    main()
