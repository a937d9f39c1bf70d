"""An application's apology for an error of its own, sent where the answer would be."""

import re

from koeval.phrases import say
from koeval.replies import Prompt, Reply

ERROR_NOTICE = say("application.error_notice", "The reply is only a notice that an error occurred")

_ERROR = r"(?:오류|에러|장애|문제)"
_HAPPENED = (
    r"(?:현재|지금)?(?:(?:요청|답변|응답|질문)[을를]?)?(?:(?:처리|생성)(?:하는)?(?:중|도중|동안)에?)?"
    r"(?:일시적인?|일시적으로|알수없는|예기치(?:않은|못한)|서버에?|시스템에?|서비스에?|내부)*"
    rf"{_ERROR}(?:가발생(?:했|하였)|가생겼)(?:습니다|어요)"
    r"|(?:an?)?(?:unexpected|internal|server|unknown)*error(?:has)?occurred"
    r"|internalservererror|somethingwentwrong"
)
_COURTESY = (
    r"(?:불편을드려|이용에불편을드려)?죄송(?:합니다|해요|하지만)|(?:잠시[후뒤]에?|나중에)?다시(?:시도|이용|질문)해주(?:세요|십시오|시기바랍니다)"
    r"|(?:im|were)?sorry|oops|(?:please)?tryagain(?:later)?"
)
_NOTICE = re.compile(rf"(?:{_COURTESY})*(?:{_HAPPENED})(?:{_COURTESY})*")
_ABOUT_ERRORS = re.compile(r"오류|에러|장애|error|번역|translat", re.IGNORECASE)
_LONGEST = 200


def is_error_notice(reply: Reply, prompt: Prompt) -> bool:
    """Scored as a wrong answer, an outage would be blamed on retrieval, or make a weak baseline."""
    if reply.tool_calls or len(reply.text) > _LONGEST:
        return False
    if not _NOTICE.fullmatch(re.sub(r"\W", "", reply.text.casefold())):
        return False
    # After a tool's result, or where the case is about an error, it may be the right answer.
    said = [each["content"] for each in prompt.messages if each["role"] != "system"]
    return not (prompt.has_tools or any(map(_ABOUT_ERRORS.search, (*said, *reply.context))))
