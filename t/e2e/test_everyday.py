"""Everyday tasks with files, as a model writes them, on a real Gitea and Prometheus."""

import asyncio
import base64
import csv
import io
import zipfile

import httpx
import pytest
import yaml

from harness import wait_for
from harness.official import connect

# The first test may have to build the image.
pytestmark = pytest.mark.timeout(400)

REPO = "/repos/owner/shop"
BINARY = bytes(range(256)) * 40
DEPLOY = {"name": "shop", "replicas": 2, "image": {"tag": "1.4"}}

REPORT = """
import io
import time
from datetime import datetime, timedelta, timezone

import matplotlib
matplotlib.use("Agg")
import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import pandas as pd

from gitea.functions import issue_list_issues
from mce import attach, paginate
from prometheus.functions import query_range

owner = "owner"
repo = "shop"
since = datetime.now(timezone.utc) - timedelta(days=7)

issues = paginate(
    issue_list_issues, owner=owner, repo=repo, state="all", since=since.isoformat()
)
df = pd.DataFrame(
    [
        {"number": i["number"], "title": i["title"], "state": i["state"],
         "created": i["created_at"]}
        for i in issues if not i.get("pull_request")
    ]
)
df["created"] = pd.to_datetime(df["created"], utc=True).dt.tz_localize(None)
by_state = df.groupby("state").size()

now = time.time()
reply = query_range(query="go_goroutines", start=now - 600, end=now, step="1s")
load = pd.DataFrame(reply["data"]["result"][0]["values"], columns=["time", "value"])
load["time"] = pd.to_datetime(load["time"], unit="s")
load["value"] = load["value"].astype(float)

fig, (left, right) = plt.subplots(1, 2, figsize=(12, 4))
by_state.plot(kind="bar", ax=left, title="Issues this week")
right.plot(load["time"], load["value"], marker="o", label="goroutines")
right.xaxis.set_major_formatter(mdates.DateFormatter("%H:%M:%S"))
right.legend()
plt.tight_layout()
png = io.BytesIO()
fig.savefig(png, format="png", dpi=150)
plt.close(fig)

xlsx = io.BytesIO()
with pd.ExcelWriter(xlsx, engine="ENGINE") as writer:
    df.to_excel(writer, sheet_name="Issues", index=False)
    load.to_excel(writer, sheet_name="Load", index=False)
    sheet = writer.sheets["Issues"]
    INSERT

attach("chart.png", png.getvalue())
attach("weekly.xlsx", xlsx.getvalue())
result = {"by_state": by_state.to_dict(), "peak": load["value"].max()}
"""

INSERTS = {
    "xlsxwriter": 'sheet.insert_image("G2", "chart.png", {"image_data": png})',
    "openpyxl": "from openpyxl.drawing.image import Image\n"
    "    from openpyxl.styles import Font\n"
    '    sheet["A1"].font = Font(bold=True)\n'
    '    sheet.add_image(Image(io.BytesIO(png.getvalue())), "G2")',
}

EXPORT = """
import csv
import io

from gitea.functions import issue_list_issues
from mce import attach, paginate

out = io.StringIO()
writer = csv.writer(out)
writer.writerow(["number", "title"])
for issue in paginate(issue_list_issues, owner="owner", repo="shop", type="issues"):
    writer.writerow([issue["number"], issue["title"]])

attach("open issues.csv", out.getvalue(), "text/csv")
result = "done"
"""

UNZIP = """
import zipfile
from io import BytesIO

from gitea.functions import repo_get_archive

data = repo_get_archive(owner="owner", repo="shop", archive="main.zip")
with zipfile.ZipFile(BytesIO(data)) as archive:
    name = next(n for n in archive.namelist() if n.endswith("deploy/values.yaml"))
    with archive.open(name) as file:
        result = file.read().decode("utf-8")
"""

FETCH = """
import hashlib

from gitea.functions import issue_get_issue, repo_get_latest_release
from mce import attach, download

issue = issue_get_issue(owner="owner", repo="shop", index=1)
log = download(issue["assets"][0]["browser_download_url"])

asset = repo_get_latest_release(owner="owner", repo="shop")["assets"][0]
data = download(asset["browser_download_url"])
attach(asset["name"], data)

result = {"log": log.decode(), "sha256": hashlib.sha256(data).hexdigest()}
"""

EDIT = """
import base64

import yaml

from gitea.functions import (
    repo_create_pull_request,
    repo_get_contents,
    repo_update_file,
)

owner = "owner"
repo = "shop"
path = "deploy/values.yaml"

file = repo_get_contents(owner=owner, repo=repo, filepath=path)
values = yaml.safe_load(base64.b64decode(file["content"]))
values["replicas"] = 5
text = yaml.dump(values, sort_keys=False, default_flow_style=False)

repo_update_file(owner=owner, repo=repo, filepath=path, body={
    "content": base64.b64encode(text.encode()).decode(),
    "sha": file["sha"],
    "branch": "main",
    "new_branch": "scale-up",
    "message": "Scale to 5 replicas",
})
pull = repo_create_pull_request(owner=owner, repo=repo, body={
    "title": "Scale to 5 replicas", "head": "scale-up", "base": "main",
})
result = pull["number"]
"""


def fill(gitea):
    """A private repository with a file, three issues, an attachment and a release."""
    gitea.post(
        "/user/repos", name="shop", private=True, auto_init=True, default_branch="main"
    )
    content = base64.b64encode(yaml.safe_dump(DEPLOY).encode()).decode()
    gitea.post(f"{REPO}/contents/deploy/values.yaml", content=content)
    gitea.post(f"{REPO}/issues", title='Cart, "é" and crash')
    gitea.post(f"{REPO}/issues", title="Slow search")
    gitea.post(f"{REPO}/issues", title="Typo", closed=True)
    release = gitea.post(f"{REPO}/releases", tag_name="v1", target_commitish="main")

    for path, file in [
        ("issues/1", ("crash.log", b"out of stock\n")),
        (f"releases/{release['id']}", ("shop.zip", BINARY)),
    ]:
        reply = gitea.http.post(f"{REPO}/{path}/assets", files={"attachment": file})
        url = reply.raise_for_status().json()["browser_download_url"]
        assert httpx.get(url, trust_env=False).status_code == 404


@pytest.fixture(scope="module")
def stack(make_module_stack, data_image, shared, gitea, prometheus):
    fill(gitea)
    servers = [
        gitea.server(
            downloads=["/attachments/*", "/{owner}/{repo}/releases/download/*"]
        ),
        {
            "name": "prometheus",
            "swagger_url": str(shared / "openapi/prometheus.yaml"),
            "base_url": f"{prometheus.url}/api/v1",
            "is_read_only": True,
        },
    ]
    stack = make_module_stack(servers, data_image)
    scraped = f"{prometheus.url}/api/v1/query?query=go_goroutines offset 2s"
    wait_for(
        lambda: httpx.get(scraped, trust_env=False).json()["data"]["result"], "data"
    )
    return stack


def execute(stack, code):
    """The first try must work, and draw no warning."""

    async def call():
        async with connect(stack.url, stack.key) as client:
            return await client.call_tool("execute_code", {"code": code})

    reply = asyncio.run(call())
    result = reply.structured_content
    assert not reply.is_error, result
    assert (result["warnings"], result["prints"]) == ([], "")
    return reply


def files(reply):
    """As the user gets them: by URL, with no key."""
    return {
        file["name"]: httpx.get(file["url"], trust_env=False).raise_for_status().content
        for file in reply.structured_content["files"]
    }


@pytest.mark.parametrize("library", INSERTS)
def test_a_weekly_report_with_a_chart(stack, library):
    code = REPORT.replace("ENGINE", library).replace("INSERT", INSERTS[library])
    reply = execute(stack, code)
    data, made = reply.structured_content["data"], files(reply)

    assert data["by_state"] == {"closed": 1, "open": 2} and data["peak"] > 0
    assert made["chart.png"].startswith(b"\x89PNG")
    (image,) = (part for part in reply.content if part.type == "image")
    assert base64.b64decode(image.data) == made["chart.png"]

    book = zipfile.ZipFile(io.BytesIO(made["weekly.xlsx"]))
    assert book.read("xl/media/image1.png") == made["chart.png"]
    assert b"<v>" in book.read("xl/worksheets/sheet2.xml")
    assert any(b"Slow search" in book.read(name) for name in book.namelist())


def test_a_csv_is_downloaded_from_its_url(stack):
    text = files(execute(stack, EXPORT))["open issues.csv"].decode()

    assert sorted(csv.reader(io.StringIO(text))) == [
        ["1", 'Cart, "é" and crash'],
        ["2", "Slow search"],
        ["number", "title"],
    ]


def test_a_file_is_read_from_the_zip_of_a_repository(stack):
    assert yaml.safe_load(execute(stack, UNZIP).structured_content["data"]) == DEPLOY


def test_a_private_attachment_and_a_release_asset(stack):
    reply = execute(stack, FETCH)

    assert reply.structured_content["data"]["log"] == "out of stock\n"
    assert files(reply) == {"shop.zip": BINARY}


def test_a_yaml_file_is_edited_in_a_pull_request(stack, gitea):
    number = execute(stack, EDIT).structured_content["data"]

    head = gitea.http.get(f"{REPO}/pulls/{number}").json()["head"]["sha"]
    text = gitea.http.get(f"{REPO}/raw/deploy/values.yaml", params={"ref": head}).text
    assert yaml.safe_load(text) == DEPLOY | {"replicas": 5}
