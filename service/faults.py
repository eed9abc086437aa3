"""What the service tells a caller who is turned away, and what it logs."""

import logging
import sqlite3
import traceback

from ..processing.messages import Message

log = logging.getLogger("m3fm.service")

NO_ROOM = Message("The server has no room for more. Try again later.", "服务器存储空间不足，请稍后再试。")
QUEUE_FULL = Message("Too many studies are waiting. Try again later.", "等待处理的检查过多，请稍后再试。")
TOO_MANY_FILES = Message("The study has too many files.", "该检查的文件过多。")
NO_FILES = Message("No files came: send them as multipart/form-data.", "未收到文件：请以 multipart/form-data 发送。")
NO_STUDY = Message("There is no such study.", "没有这项检查。")
NO_DRAFT = Message("The study has no draft.", "该检查没有草稿。")
NO_IMAGES = Message("The study's images have been deleted.", "该检查的图像已删除。")
NO_PICTURE = Message("There is no such picture.", "没有这幅图像。")
CHANGED = Message("The study has changed since you opened it.", "该检查在您打开后已有变动。")
NO_TOKEN = Message("The access token is missing or wrong.", "访问令牌缺失或有误。")
OTHER_SITE = Message("The request names another host, or comes from another site.", "请求的主机名或来源站点不符。")
SERVER_FAULT = Message("The server failed. Its log says where.", "服务器出错，详见其日志。")


class RefusedError(Exception):
    """A request that is not met, with its HTTP status."""

    def __init__(self, status: int, reason: Message) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


def log_fault(task: str, error: BaseException) -> None:
    """Log an error's kind and place. Its message may quote a file name or a tag, and so name a patient."""
    if isinstance(error, RefusedError | sqlite3.OperationalError):
        log.warning("%s: %s", task, error)
    elif isinstance(error, OSError) and error.strerror:
        log.warning("%s: %s", task, error.strerror)
    else:
        places = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s: %s\n%s", task, type(error).__name__, places)
