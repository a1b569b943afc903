"""The image's steps and entry point, and other ways to install, all outside Docker."""

import subprocess
import sys
import tomllib
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import service as processes
from tests.support.dockerfile import Image
from tests.support.machine import CHECKOUT, output_of, tool
from tests.support.service import Service


@contextmanager
def launched(command, folder, **settings):
    service = Service(folder, host="127.0.0.1", clock="manual", **settings)
    try:
        with patch.object(processes, "BIDSHADE", command):
            service.start()
        yield service
    finally:
        service.http.close()
        service.kill()


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.slow
def test_the_image_builds_and_learns_without_compiling_or_writing_to_itself(tmp_path):
    image = Image(tmp_path)
    assert int(image.said["USER"].split(":")[0]) > 0
    assert image.command("CMD") == ["serve"]
    health, shipped = image.command("HEALTHCHECK"), image.root / "opt"
    before = files_in(shipped)
    own = {"TMPDIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    for learner in ("adaptive", "bayesmab"):
        (tmp_path / learner).mkdir()
        with (
            patch.dict("os.environ", image.env | own, clear=True),
            launched(image.command("ENTRYPOINT"), tmp_path / learner, learner=learner) as service,
        ):
            answers = service.shade([{"placement": n % 3, "value": 1 + n % 7} for n in range(900)])
            service.feedback([{"ticket": a["ticket"], "won": a["bid"] > 2} for a in answers])
            service.advance(3600)
            assert service.shade({"placement": 0, "value": 4})["source"] == "learned"
            env = image.env | {"BIDSHADE_PORT": str(service.settings["port"])}
            output_of(*health, env=env)
            assert service.stop() == 0
        assert "data loaded" in service.log()
        assert "data saved" not in service.log(), "the build should have compiled this"
    assert subprocess.run(health, env=env, capture_output=True).returncode == 1
    written = {path for path, _ in files_in(shipped).items() ^ before.items()}
    assert not [path for path in written if "__pycache__" not in path.parts and path.is_file()]


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_it_serves_when_installed_outside_the_checkout(tmp_path, monkeypatch, origin):
    uv, git, source, venv = tool("uv"), tool("git"), tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    # A repository of what is in the checkout now, committed or not.
    here = (git, f"--git-dir={source / '.git'}", f"--work-tree={CHECKOUT}")
    output_of(git, "init", "--quiet", source)
    output_of(*here, "add", "app", "pyproject.toml", "README.md", ".gitignore", cwd=CHECKOUT)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    output_of(*here, *author, "commit", "--no-gpg-sign", "--no-verify", "--message", "test")
    monkeypatch.chdir(tmp_path)
    wanted = f"git+{source.as_uri()}"
    if origin == "wheel":
        output_of(git, "reset", "--hard", cwd=source)
        output_of(uv, "build", "--python", sys.executable, "--out-dir", "dist", source)
        (wanted,) = tmp_path.glob("dist/*.whl")
    output_of(uv, "venv", "--python", sys.executable, venv)
    output_of(uv, "pip", "install", "--python", venv, wanted, "-c", CHECKOUT / "requirements.txt")
    with launched([venv / "bin/bidshade"], tmp_path) as service:
        ticket = service.shade({"placement": "p", "value": 4})["ticket"]
        assert service.feedback({"ticket": ticket, "won": True})["accepted"] == 1
        service.http.get("/openapi.json").raise_for_status()
    (installed,) = venv.glob("lib/*/site-packages/bidshade")
    tracked = output_of(*here, "ls-files", "app", cwd=CHECKOUT).splitlines()
    assert [name for name in tracked if not (installed.parent / name[len("app/") :]).exists()] == []


def test_the_pins_satisfy_pyproject_and_name_no_registry():
    text = (CHECKOUT / "requirements.txt").read_text()
    assert "://" not in text
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    offline = project["optional-dependencies"]["offline"]
    for wanted in map(Requirement, project["dependencies"] + offline):
        name = canonicalize_name(wanted.name)
        versions = [next(iter(pin.specifier)).version for pin in pins if pin.name == name]
        assert versions, f"run scripts/pin: {name} has no pin"
        assert all(map(wanted.specifier.contains, versions)), f"run scripts/pin: {name} is too old"
