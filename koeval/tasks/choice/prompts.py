"""The prompts. With the default protocol they are those behind the published scores.

The first wording's Korean instruction is the CLIcK paper's. Its layout is that of
daekeun-ml/evaluate-llm-on-korean-dataset, irregularities included.
"""

# Plain English: these sentences are for the model.

from collections.abc import Sequence

from koeval.config.options import Protocol
from koeval.questions import Question
from koeval.replies import Message, Prompt
from koeval.tasks.templates import as_asked, places_options, system_prompt

CHAT_SYSTEM = (
    "You are taking a multiple-choice test in Korean. "
    "Reply with the letter of the best option and nothing else."
)
CHAT_SYSTEM_FOR_REASONING = (
    "You are taking a multiple-choice test in Korean. "
    "Reason it through, and end with the letter of the best option."
)
_PUBLISHED = (
    "주어진 질문을 천천히 읽고, 적절한 정답을 {letters} 중에 골라 알파벳 하나로 답하시오.\n"
    "(Read the given Question, and choose the correct answer from options {letters_or}. "
    "Respond with a single alphabet.)"
)
_PUBLISHED_WITH_CONTEXT = (
    "주어진 맥락을 천천히 읽고, 질문에 대한 적절한 정답을 {letters} 중에 골라 "
    "알파벳 하나로 답하시오.\n"
    "(Read the given context, and choose the correct answer to the question from options "
    "{letters_or}. Respond with a single alphabet.)"
)
_OTHER_WORDINGS = (
    "다음 문제를 풀고, {letters} 가운데 정답인 보기의 알파벳만 쓰시오.",
    "아래 객관식 문제에서 가장 알맞은 보기를 하나 고르세요. {letters} 중 한 글자로만 답해 주세요.",
)
# The cue and the closing sentence are those of KMMLU's chain-of-thought exemplars.
_THINK = "차근 차근 생각해봅시다."
_CONCLUSION = "따라서, 정답은 ({}) 입니다."
_REASON_FIRST = (
    "주어진 질문을 천천히 읽고, 풀이 과정을 쓴 뒤 {letters} 중에서 정답을 고르시오. "
    f"마지막 문장은 '{_CONCLUSION.format('X')}' 꼴로 쓰시오."
)


def build_prompt(
    question: Question, examples: Sequence[Question], protocol: Protocol, wording: int = 0
) -> Prompt:
    # A template that lists the options is the whole message.
    is_whole = protocol.prompt and places_options(question, protocol)

    def body(asked: Question, heading: str = "보기 (Options):") -> str:
        if is_whole:
            return "".join(f"{text}\n" for text in (asked.context, asked.text) if text)
        return _body(asked, heading)

    def turn(asked: Question, solved: str = "") -> Message:
        cue = _THINK if protocol.cot else ""
        instruction = "" if is_whole else f"{_instruction(asked, protocol, wording)}\n\n"
        text = f"{instruction}{solved}{body(asked)}{cue}"
        return {"role": "user", "content": text}

    default = CHAT_SYSTEM_FOR_REASONING if protocol.cot else CHAT_SYSTEM
    system = system_prompt(question, protocol) or (default if protocol.template == "chat" else None)
    messages: list[Message] = [{"role": "system", "content": system}] if system else []
    question, *examples = (as_asked(each, protocol) for each in (question, *examples))
    if protocol.shots_as_turns:
        for example in examples:
            messages += [
                turn(example),
                {"role": "assistant", "content": _solution(example, protocol)},
            ]
        return Prompt([*messages, turn(question)], question.options)
    solved = "".join(
        f"{body(example, '보기 (Options)')}{_solution(example, protocol)}\n\n"
        for example in examples
    )
    return Prompt([*messages, turn(question, solved and solved + "\n\n")], question.options)


def _instruction(question: Question, protocol: Protocol, wording: int) -> str:
    published = _PUBLISHED_WITH_CONTEXT if question.context else _PUBLISHED
    template = _REASON_FIRST if protocol.cot else (published, *_OTHER_WORDINGS)[wording]
    *others, last = list(question.letters)
    return template.format(
        letters=", ".join(question.letters), letters_or=f"{', '.join(others)}, or {last}"
    )


def _body(question: Question, heading: str) -> str:
    context = f"맥락 (Context): {question.context}\n" if question.context else ""
    options = ", ".join(map("{}: {}".format, question.letters, question.options))
    return f"{context}질문 (Question): {question.text}\n{heading}\n{options}\n정답 (Answer): "


def _solution(example: Question, protocol: Protocol) -> str:
    letter = example.letters[example.gold]
    if not protocol.cot:
        return letter
    reasoning, conclusion = example.rationale.strip(), _CONCLUSION.format(letter)
    return reasoning if reasoning.endswith(conclusion) else f"{reasoning} {conclusion}"
