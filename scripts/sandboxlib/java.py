"""Jars from Maven, and the JVMs that run them."""

from pathlib import Path

from .system import cache, digest, locked, run, say

KAFKA_POM = Path(__file__).with_name("pom.xml")

# Quick to start and quiet at idle, at the price of peak speed.
LIGHT_JVM = ("-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
FAST_JVM = ("-Xms2g", "-Xmx2g", "-XX:+UseParallelGC")


def jars(pom: Path = KAFKA_POM, kafka_version: str = "") -> Path:
    """A cached folder of all that the POM depends on, with another version of Kafka if one is given."""
    folder = cache() / f"jars-{digest(pom.read_text())}{kafka_version and '-'}{kafka_version}"
    with locked(folder):
        if not (folder / "complete").exists():
            say(f"Installing with Maven into {folder}: the jars in {pom}")
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
            if kafka_version:
                # Old versions bring a logger of their own, which would displace the POM's.
                loggers = "slf4j-log4j12,slf4j-reload4j"
                goal += [f"-Dkafka.version={kafka_version}", f"-DexcludeArtifactIds={loggers}"]
            run(["mvn", "--batch-mode", "--quiet", "--file", pom, *goal])
            (folder / "complete").touch()
    return folder


def java_command(
    *arguments: str | Path, fast: bool = False, pom: Path = KAFKA_POM, kafka_version: str = ""
) -> list[str | Path]:
    """The arguments are any JVM options, then a class or a .java file, then its own arguments."""
    return [
        "java",
        *(FAST_JVM if fast else LIGHT_JVM),
        "-XX:-UsePerfData",
        "-Dfile.encoding=UTF-8",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        "-cp",
        jars(pom, kafka_version) / "*",
        *arguments,
    ]


def run_java(*arguments: str | Path, stdin: str = "") -> str:
    """Run a class or a .java file with Kafka and the JDBC driver at hand, and return its output."""
    return run(java_command(*arguments), input=stdin, timeout=120)
