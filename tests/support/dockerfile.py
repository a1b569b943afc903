"""Follows the Dockerfile with no Docker: this Python is its base, and a folder its file system."""

import json
import os
import re
import shlex
import shutil
import sys
from fnmatch import fnmatch
from pathlib import Path
from string import Template

from tests.support.machine import CHECKOUT, output_of
from tests.support.service import environment


def instructions():
    text = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", " ")
    return [line.split(None, 1) for line in text.splitlines() if line and line[0] != "#"]


def is_in_context(path):
    """By .dockerignore, whose last matching line decides."""
    included = True
    for line in (CHECKOUT / ".dockerignore").read_text().splitlines():
        pattern = line.removeprefix("!")
        if any(fnmatch(str(part), pattern) for part in (path, *path.parents[:-1])):
            included = line.startswith("!")
    return included


class Image:
    """`said` has the last of each instruction that only describes, such as USER."""

    def __init__(self, folder):
        self._folder, self.root = folder, folder / "root"
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(os.path.realpath(sys.executable))
        path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        self.env = environment(admin_key="") | {"PATH": path}
        for variable in ("VIRTUAL_ENV", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            self.env.pop(variable, None)
        self.said, self.workdir = {}, self.root
        self._stage, self._environments = None, {}
        for word, text in instructions():
            text = re.sub(r"/(opt|var)/", rf"{self.root}/\1/", text)
            if word in ("USER", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD"):
                self.said[word] = text
            else:
                getattr(self, f"_{word.lower()}")(text)

    def command(self, word):
        return json.loads(self.said[word][self.said[word].index("[") :])

    def _from(self, text):
        if self._stage:
            self._environments[self._stage] = self.env
            self.root.rename(self._folder / self._stage)
        base, _, self._stage = text.partition(" AS ")
        self.env = self._environments.get(base, self.env)
        self.root.mkdir()

    def _env(self, text):
        pairs = (pair.split("=", 1) for pair in shlex.split(text))
        self.env = self.env | {name: Template(value).substitute(self.env) for name, value in pairs}

    def _workdir(self, text):
        self.workdir = Path(text)
        self.workdir.mkdir(parents=True, exist_ok=True)

    def _run(self, text):
        output_of("sh", "-c", text, cwd=self.workdir, env=self.env)

    def _copy(self, text):
        flags = dict(re.findall(r"--(\w+)=(\S+)", text))
        *sources, target = text.split()[len(flags) :]
        place = self.workdir / target
        place.parent.mkdir(parents=True, exist_ok=True)
        for source in map(Path, sources):
            if "from" in flags:
                (self._folder / flags["from"] / source.relative_to(self.root)).rename(place)
            elif (CHECKOUT / source).is_dir():
                shutil.copytree(CHECKOUT / source, place, ignore=_left_out)
            else:
                assert is_in_context(source), f".dockerignore leaves out {source}"
                shutil.copy(CHECKOUT / source, place)


def _left_out(folder, names):
    return [name for name in names if not is_in_context(Path(folder, name).relative_to(CHECKOUT))]
