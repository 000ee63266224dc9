import hashlib
import io
import random
import uuid

import pytest

from fagtb.errors import InputError
from service.platform.blobs import Blobs
from service.platform.exceptions import DamagedFile, Unavailable
from service.platform.settings import Settings
from tests.support.log import send
from tests.support.models import lending_records, register
from tests.support.processes import run_fagtb
from tests.support.s3 import s3_server

# Past one block, so that S3 takes it in parts.
LARGE = random.Random(0).randbytes(1024) * 9 * 1024


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")):
        yield


@pytest.fixture
def s3_url(s3):
    return f"s3://fagtb/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    awkward = str(tmp_path / "Zürich [1] 100%")
    return awkward if request.param == "folder" else request.getfixturevalue("s3_url")


@pytest.fixture
def blobs(url):
    return Blobs(Settings(storage_url=url))


@pytest.mark.parametrize("data", [b"", b"small", LARGE], ids=len)
@pytest.mark.slow
def test_a_file_comes_back_every_way(blobs, tmp_path, data):
    (tmp_path / "source").write_bytes(data)
    sha256 = hashlib.sha256(data).hexdigest()
    assert (
        blobs.put_bytes("a/bytes", data) == blobs.put_file("a/file", tmp_path / "source") == sha256
    )
    assert blobs.get_bytes("a/file", sha256) == b"".join(blobs.chunks("a/bytes")) == data
    with blobs.local_file("a/bytes", sha256) as path:
        assert path.read_bytes() == data


@pytest.mark.slow
def test_replicas_see_each_others_files_and_deletions(blobs, url):
    other = Blobs(Settings(storage_url=url))
    assert other.keys() == []
    for key in ("models/a/1", "models/a/2", "models/ab/1", "datasets/a"):
        blobs.put_bytes(key, b"x")
    assert other.keys("models/a") == ["models/a/1", "models/a/2"]
    for key in ("models/a", "models/a", "datasets/a", "never/there"):
        blobs.delete(key)
    assert other.keys() == ["models/ab/1"]


def test_an_altered_or_absent_file_is_never_handed_out(blobs):
    sha256 = blobs.put_bytes("model", b"original")
    blobs.put_bytes("model", b"origin")
    for key, cause in (("model", "does not match its hash"), ("absent", "is gone")):
        with pytest.raises(DamagedFile, match=cause):
            blobs.get_bytes(key, sha256)
        with pytest.raises(DamagedFile, match=cause), blobs.local_file(key, sha256):
            pass
    with pytest.raises(DamagedFile):
        list(blobs.chunks("absent"))


@pytest.mark.parametrize("size", [10, len(LARGE)])
@pytest.mark.slow
def test_a_failed_write_leaves_what_was_there(blobs, size):
    class Failing(io.BytesIO):
        def read(self, size):
            if chunk := super().read(size):
                return chunk
            raise OSError("the source broke")

    sha256 = blobs.put_bytes("old", b"whole")
    for key in ("old", "new"):
        with pytest.raises(Unavailable):
            blobs.put_stream(key, Failing(LARGE[:size]))
    assert blobs.keys() == ["old"]
    assert blobs.get_bytes("old", sha256) == b"whole"


def test_other_storage_is_refused():
    with pytest.raises(InputError, match="a folder or s3://"):
        Blobs(Settings(storage_url="ftp://127.0.0.1/files"))


@pytest.mark.slow
def test_wrong_credentials_are_an_outage_not_a_lost_file(s3_url, monkeypatch):
    sha256 = Blobs(Settings(storage_url=s3_url)).put_bytes("a", b"x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    blobs = Blobs(Settings(storage_url=s3_url))
    for use in (lambda: blobs.get_bytes("a", sha256), blobs.keys, lambda: blobs.delete("a")):
        with pytest.raises(Unavailable, match="cannot be used just now"):
            use()


def test_the_service_and_its_backups_work_on_s3(sqlite_site, s3_url, tmp_path):
    sqlite_site.settings["storage_url"] = s3_url
    api, platform = sqlite_site.serve().client, sqlite_site.platform()
    name = register(platform)
    assert len(send(api, name, "predict", lending_records(3))["predictions"]) == 3
    dataset = api.post("/datasets", content="a,b\n1,2\n").json()["id"]
    keys = platform.blobs.keys()
    assert len(keys) == 3
    assert not (sqlite_site.settings["data_dir"] / "files").exists()

    target = {"data_dir": tmp_path / "copy", "storage_url": f"{s3_url}-copy"}
    for command, settings in (("backup", sqlite_site.settings), ("restore", target)):
        done = run_fagtb(command, tmp_path / "backup.zip", **settings)
        assert done.returncode == 0, done.stderr
    api.delete(f"/models/{name}").raise_for_status()
    api.delete(f"/datasets/{dataset}").raise_for_status()
    assert platform.blobs.keys() == []
    assert Blobs(Settings(**target)).keys() == keys
