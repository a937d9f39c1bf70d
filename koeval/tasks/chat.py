"""Sends a question as it is written, and then each of its follow-ups."""

from collections.abc import Sequence

from koeval.phrases import say
from koeval.questions import Question, Variant
from koeval.replies import Message, Prompt, Reply
from koeval.tasks.base import Task
from koeval.tasks.templates import as_asked, system_prompt


class ChatTask(Task):
    def opening(self, question: Question) -> str:
        """The first thing that the user says, after any earlier conversation."""
        asked = as_asked(question, self.protocol)
        return f"{asked.context}\n\n{asked.text}" if asked.context else asked.text

    def next_prompt(
        self, question: Question, replies: Sequence[Reply], variant: Variant
    ) -> Prompt | None:
        if len(replies) > len(question.followups) or not all(map(is_a_turn, replies)):
            return None
        # One system message, since many chat templates refuse a second.
        own = [each["content"] for each in question.history if each["role"] == "system"]
        system = "\n\n".join(filter(None, (system_prompt(question, self.protocol), *own)))
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        messages += [each for each in question.history if each["role"] != "system"]
        messages.append({"role": "user", "content": self.opening(question)})
        messages += question.tool_turns
        for reply, followup in zip(replies, question.followups, strict=False):
            messages.append({"role": "assistant", "content": reply.text.strip()})
            messages.append({"role": "user", "content": followup.text})
        temperature = question.temperature if self.protocol.question_temperatures else None
        return Prompt(messages, temperature=temperature, tools=question.tools)


def is_a_turn(reply: Reply) -> bool:
    """Whether the model had its say. A refusal or silence is an answer too, and can be judged."""
    return reply.ending in ("stop", "refusal") or (reply.ending == "length" and not reply.is_blank)


class TwoTurnTask(ChatTask):
    title = say("task.judged_conversations", "judged conversations")
    has_open_answers = True

    @staticmethod
    def flaw(question: Question) -> str | None:
        if len(question.followups) != 1 or not question.followups[0].text.strip():
            return say("task.not_two_turns", "it does not have two turns")
        return ChatTask.flaw(question)
