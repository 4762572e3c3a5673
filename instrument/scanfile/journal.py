"""The append-only journal that lies beside a scan file."""

import json
from pathlib import Path

JOURNAL_NAME = "journal.jsonl"


def write_journal(scan: Path, time_s: float, event: str, text: str = "") -> None:
    line = json.dumps({"time": round(time_s, 3), "event": event, "text": text}, ensure_ascii=False)
    with scan.with_name(JOURNAL_NAME).open("a", encoding="utf-8") as journal:
        journal.write(line + "\n")
