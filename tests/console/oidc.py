"""The real `oidc-provider` from npm, and a person who signs in at it."""

import hashlib
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.processes import child

SOURCE = Path(__file__).with_name("provider")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CLIENT = {"oidc_client_id": "hearthbeat", "oidc_client_secret": "the-client-secret"}


@contextmanager
def provider(port, way_back):
    """Its first start installs it, with the Node that it supports."""
    pins = hashlib.sha256((SOURCE / "package-lock.json").read_bytes()).hexdigest()[:12]
    folder = CACHE / f"hearthbeat-peers/oidc-provider-{pins}"
    shutil.copytree(SOURCE, folder, dirs_exist_ok=True)
    if not (folder / "installed").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit"], cwd=folder, check=True)
        (folder / "installed").touch()
    env = os.environ | {"PATH": f"{folder}/node_modules/.bin:{os.environ['PATH']}"}
    with child(["node", "provider.js", port, way_back], port, cwd=folder, env=env):
        yield


def answer_of_provider(url, login):
    """Sign in and consent, with no browser. Gives the state and the code that it sends back."""
    url = httpx.URL(url)
    with httpx.Client(trust_env=False) as browser:
        while "code" not in url.params:
            response = browser.get(url)
            if not response.is_redirect:
                prompt = re.search('name="prompt" value="(\\w+)"', response.text)[1]
                response = browser.post(url, data={"prompt": prompt, "login": login})
            url = url.join(response.headers["Location"])
    return {name: url.params[name] for name in ("state", "code")}
