"""Logging for servers and workers. What a call passes as ``extra`` becomes fields of its line."""

import json
import logging
import re
from datetime import UTC, datetime

from foray.settings import Settings

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message", "data"}
_TOKEN = re.compile(r"foray_[\w-]{40,}")
_CHATTY = ("alembic", "celery", "kombu", "httpx", "botocore", "aiobotocore")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            head = {"time": time, "level": record.levelname.lower(), "logger": record.name}
            tail = {"traceback": trace} if trace else {}
            line = json.dumps(head | {"message": record.getMessage()} | fields | tail, default=str)
        else:
            pairs = (f"{name}={value}" for name, value in fields.items())
            line = " ".join([time, f"{record.levelname:7}", record.getMessage(), *pairs])
            line += f"\n{trace}" if trace else ""
        # A sign-in link carries its token, and would otherwise reach the access log.
        return _TOKEN.sub("foray_…", line)


def configure_logging(settings: Settings) -> None:
    """Send this process's log to standard error. Pass ``log_config=None`` to uvicorn."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.log_format == "json"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.WARNING)
