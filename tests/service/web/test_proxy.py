"""Behind a real nginx, configured as docs/http.md says, and called from another site's page."""

import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest

from tests.support.models import lending_records, register
from tests.support.processes import free_port, wait_for

# A prefix that is also the start of some routes.
PREFIX, SITE = "/fairness", "https://desk.example"
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; {temporary}
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


@pytest.fixture
def proxied(sqlite_site, tmp_path):
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if nginx is None:
        pytest.skip("nginx is absent")
    server, port = sqlite_site.serve(root_path=f"{PREFIX}/", cors_origins=f"{SITE}/"), free_port()
    manual = (Path(__file__).parents[3] / "docs/http.md").read_text()
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    location = location.replace("/fagtb", PREFIX).replace("http://127.0.0.1:8000", server.url)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    config = tmp_path / "nginx.conf"
    config.write_text(CONFIG.format(temporary=temporary, port=port, location=location))
    with (
        subprocess.Popen([nginx, "-p", tmp_path, "-c", config, "-e", "stderr"]) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}{PREFIX}", trust_env=False) as client,
    ):
        wait_for(lambda: (tmp_path / "nginx.pid").exists() or process.poll() is not None)
        yield client
        process.terminate()


def test_links_redirects_and_other_sites_work_under_a_prefix(sqlite_site, proxied):
    api, name = proxied, register(sqlite_site.platform())
    predict, body = f"/models/{name}/predict", {"records": lending_records(3)}
    own_page = {"Origin": str(api.base_url).removesuffix(f"{PREFIX}/")}

    def follow(reply, link):
        return api.get(urljoin(str(reply.url), link))

    assert api.post(predict, json=body, headers=own_page).status_code == 200
    assert api.get("/fairness", params={"model": name}).json()["rows"] == 3
    assert "error" in api.get("/v2/models/nobody").json()
    assert api.get("/models/?limit=1").headers["Location"] == f"{PREFIX}/models?limit=1"
    created = api.post("/monitors", json={"model": name})
    assert follow(created, created.headers["Location"]).json()["id"] == created.json()["id"]
    page, docs = api.get("/"), api.get("/docs")
    links = re.findall(r'(?:src|href)="([^"#]+)"', page.text)
    assert {follow(page, link).status_code for link in links} == {200}
    described = follow(docs, re.search(r"[\w/.]*openapi\.json", docs.text)[0])
    assert described.json()["servers"] == [{"url": PREFIX}]
    assert api.post(predict, json=body, headers={"Origin": SITE}).status_code == 200
    assert api.post(predict, json=body, headers={"Origin": "https://b.example"}).status_code == 403

    key = api.post("/keys", json={"name": "desk", "scopes": ["predict"]}).json()["key"]
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    assert api.options(predict, headers=asking | {"Origin": "https://b.example"}).is_client_error
    for status, reply in [
        (200, api.options(predict, headers=asking | {"Origin": SITE})),
        (401, api.post(predict, json=body, headers={"Origin": SITE})),
        (
            200,
            api.post(
                predict, json=body, headers={"Origin": SITE, "Authorization": f"Bearer {key}"}
            ),
        ),
    ]:
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (status, SITE)
    assert (api.head("/healthz").status_code, api.get("/models").status_code) == (200, 401)
