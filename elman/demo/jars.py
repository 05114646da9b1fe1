"""Apache Kafka's jars: fetched with Maven once per version, and cached."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

from elman.demo.process import Child, LaunchError

DEFAULT_VERSION = "4.4.0"
JAVA = "Java 17 or newer"
MAVEN = "Maven"

_MIN_JAVA = 17
_FETCH_SECONDS = 900
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>elman</groupId><artifactId>local-kafka</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>
"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


def cache_folder(version: str = DEFAULT_VERSION, *, tools: bool = False) -> Path:
    """Where that version's jars are, or will be. The folder appears only once it is complete."""
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        raise LaunchError(f"{version!r} is not a Kafka version; write it like {DEFAULT_VERSION}")
    home = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not home.is_absolute():
        home = Path.home() / ".cache"
    return home / "elman" / f"kafka-{version}{'-tools' if tools else ''}"


def is_cached(version: str = DEFAULT_VERSION, *, tools: bool = False) -> bool:
    return any(cache_folder(version, tools=tools).glob("kafka_*.jar"))


def missing_programs(version: str = DEFAULT_VERSION, *, tools: bool = False) -> list[str]:
    """What must be installed before that version can run, in words for the user."""
    missing = [JAVA] if _java_release() < _MIN_JAVA else []
    if not is_cached(version, tools=tools) and shutil.which("mvn") is None:
        missing.append(MAVEN)
    return missing


def kafka_jars(version: str = DEFAULT_VERSION, *, tools: bool = False) -> Path:
    """The folder of jars, fetched first if need be. `tools` adds Kafka's command-line tools."""
    if missing := missing_programs(version, tools=tools):
        raise LaunchError(f"a local Kafka needs {' and '.join(missing)} on the PATH")
    folder = cache_folder(version, tools=tools)
    if is_cached(version, tools=tools):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_cached(version, tools=tools):
                _fetch(version, tools, folder)
    except OSError as error:
        raise LaunchError(
            f"cannot keep Kafka's jars in {folder.parent}: {error.strerror}; "
            "set XDG_CACHE_HOME to use another folder"
        ) from error
    return folder


def _java_release() -> int:
    """Java's major version, or 0 if there is no working `java`. Java 8 and older call themselves 1."""
    try:
        answer = subprocess.run(["java", "-version"], capture_output=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    found = re.search(rb'version "(\d+)', answer.stderr)
    return int(found[1]) if found else 0


def _fetch(version: str, tools: bool, folder: Path) -> None:
    artifacts = [("org.slf4j", "slf4j-simple", "1.7.36"), ("org.apache.kafka", "kafka_2.13", version)]
    if tools:
        artifacts.append(("org.apache.kafka", "kafka-tools", version))
    work = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(work, ignore_errors=True)  # A run that was killed may have left it.
    work.mkdir()
    try:
        (work / "pom.xml").write_text(_POM.format("".join(_DEPENDENCY.format(*each) for each in artifacts)))
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=libs"]
        maven = Child(["mvn", "--quiet", "--batch-mode", *goal], work, work / "maven.log")
        code = maven.finish(_FETCH_SECONDS)
        if code != 0:
            cause = f"no end after {_FETCH_SECONDS} s" if code is None else _first_error(maven.output())
            raise LaunchError(f"Maven could not fetch Kafka {version}: {cause}")
        shutil.rmtree(folder, ignore_errors=True)  # A cache cleaner may have left it empty.
        (work / "libs").rename(folder)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _first_error(output: str) -> str:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", output).strip().splitlines() or ["it printed nothing"]
    first = next((line for line in lines if line.startswith("[ERROR]")), lines[0])
    return first.removeprefix("[ERROR]").removesuffix("-> [Help 1]").strip()
