"""What the processes of a session hold."""

import re
from pathlib import Path


def footprint(pids):
    """Threads, descriptors and kilobytes of private memory, over some processes."""
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
    threads, memory = (
        sum(int(re.search(rf"{name}:\s+(\d+)", s)[1]) for s in statuses) for name in ("Threads", "RssAnon")
    )
    return threads, sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids), memory


def session_pids(db, segments):
    on_segments = db.column("SELECT pg_backend_pid() FROM gp_dist_random('gp_id')") if segments else []
    return [db.pid, *on_segments]
