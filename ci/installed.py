"""What .ci/install checks in each new environment, where Python may open no connection."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

OFFLINE = """
import runpy, sys

def refuse(event, about):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise SystemExit(f"citycast tried to use the network: {event} {about}")

sys.addaudithook(refuse)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def citycast(line, *, fails=False):
    command = [sys.executable, "-c", OFFLINE, Path(sys.executable).with_name("citycast"), "--quiet", *line.split()]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert bool(ended.returncode) == fails, ended.stderr
    return ended.stderr


assert Path(find_spec("citycast").origin).is_relative_to(sys.prefix)
assert not any(map(find_spec, ("distributed", "transformers", "pandas")))
citycast("demo --people 200 -o out/people")
assert "by the model routine" in Path("out/people/share/report.html").read_text(encoding="utf-8")
citycast("demo flows --people 200 -o out/flows")
assert "analog" in Path("out/flows/report.html").read_text(encoding="utf-8")
said = citycast("people forecast out/people/simulated_records.csv --model habit --scheduler a -o out/b", fails=True)
assert "pip install 'citycast[cluster]'" in said, said
