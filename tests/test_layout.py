"""The sources keep the layers of docs/architecture.md, and call each other in no circle."""

import graphlib
import re

from sandboxlib.system import REPO, run

SOURCES = REPO / "src"
# A folder may use its own files, and those of the folders before it.
LAYERS = "format compat mpp util option login kafka registry row position trace fdw functions connector"
# A converter of arrays or composites makes one for each of their parts.
RECURSION = ("row/convert/nested", "row/convert/convert")


def test_folders_include_only_lower_ones():
    rank = {name: number for number, name in enumerate(LAYERS.split())}
    includes = [
        (file.relative_to(SOURCES), folder)
        for file in SOURCES.glob("*/**/*.[ch]")
        for folder in re.findall(r'#include "(\w+)/', file.read_text())
        if folder in rank
    ]
    assert len(includes) > 300
    assert [(file, folder) for file, folder in includes if rank[folder] > rank[file.parts[0]]] == []


def test_no_files_call_each_other_in_a_circle(sandbox):
    build = sandbox.database.installation.build_folder(sandbox.rdkafka)
    names = [str(file.relative_to(SOURCES).with_suffix("")) for file in SOURCES.rglob("*.c")]

    def symbols(which):
        command = ["nm", "--extern-only", "--print-file-name", which, *(f"{name}.o" for name in names)]
        return re.findall(r"^(.*)\.o:.* (\w+)$", run(command, cwd=build / "src"), re.MULTILINE)

    homes = {symbol: name for name, symbol in symbols("--defined-only")}
    calls = {name: set() for name in names}
    for name, symbol in symbols("--undefined-only"):
        if symbol in homes:
            calls[name].add(homes[symbol])
    calls[RECURSION[0]].remove(RECURSION[1])
    assert len([*graphlib.TopologicalSorter(calls).static_order()]) == len(names)
