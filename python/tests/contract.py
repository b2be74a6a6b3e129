"""What every framework's adapter must do. A subclass says how to build the object."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import baton
import pytest
from harness import eventually


def sync_tool(task: str) -> str:
    """Hand a task to the helper."""
    return baton.current().delegate_sync(task, agent="helper").text


async def async_tool(task: str) -> str:
    """Hand a task to the helper."""
    return (await baton.current().delegate(task, agent="helper")).text


def idle_tool(task: str) -> str:
    """Do nothing."""
    return "again"


class Contract:
    def build(self, *, tool=None, stream=False):
        raise NotImplementedError

    def test_two_callers_at_once_see_none_of_each_others_text(self, stage, alice, bob):
        name = stage.adapt(self.build(stream=True))
        with ThreadPoolExecutor() as pool:
            # The model answers neither until it has both, and both choose one name for a session.
            first = pool.submit(alice.run, "#meet #apples", agent=name, session="shared")
            second = pool.submit(bob.run, "#meet #bananas", agent=name, session="shared")
            assert first.result().answer() == "heard #meet #apples"
            assert second.result().answer() == "heard #meet #bananas"

    def test_a_conversation_continues_in_its_session_only(self, stage, alice, bob):
        name = stage.adapt(self.build())
        first = alice.run("#one", agent=name)
        assert alice.run("#two", agent=name, session=first.session).answer() == "heard #one #two"
        assert alice.run("#three", agent=name).answer() == "heard #three"
        assert bob.run("#four", agent=name, session=first.session).answer() == "heard #four"

    def test_tokens_stream_and_the_answer_is_not_doubled(self, stage, hub, alice):
        task = alice.run("#hello", agent=stage.adapt(self.build(stream=True)))
        assert task.answer() == "heard #hello"
        pieces = hub.pieces(task)
        assert len(pieces) > 1
        assert "".join(pieces) == "heard #hello"

    def test_tokens_do_not_stream_if_the_answer_is_mapped(self, stage, hub, alice):
        name = stage.adapt(self.build(stream=True), output=lambda result: "mapped")
        assert hub.pieces(alice.run("#hello", agent=name)) == ["mapped"]

    @pytest.mark.parametrize("tool", [sync_tool, async_tool])
    def test_what_a_tool_delegates_is_linked_to_the_task(self, stage, hub, alice, tool):
        stage.skill(lambda message: f"helped with {message}", "helper")
        task = alice.run("#this", agent=stage.adapt(self.build(tool=tool)))
        assert task.answer() == "helped with #this"
        assert [(c["agent"], c["originator"]) for c in hub.children(task)] == [("helper", "alice")]

    def test_cancel_stops_the_calls_to_the_model(self, stage, alice, model):
        name = stage.adapt(self.build(tool=idle_tool))
        task = alice.run("#loop", agent=name, wait=False)
        eventually(lambda: model.calls >= 2)
        canceled = alice.cancel(task)
        assert (canceled.state, canceled.code) == ("canceled", "canceled")
        stage.wait(asyncio.sleep(0))
        calls = model.calls
        # A run that went on would make ten calls in this time. One may have been on its way.
        time.sleep(1)
        assert model.calls <= calls + 1

    def test_an_error_of_the_model_fails_the_task_and_tells_no_secret(self, stage, alice):
        name = stage.adapt(self.build())
        task = alice.run("#broken", agent=name)
        assert task.state == "failed"
        assert "its log has the details" in task.text
        assert "sk-secret" not in str(task.raw)
        assert alice.run("#well", agent=name, session=task.session).answer() == "heard #well"


def assert_streams_only_the_answer(hub, task, answer, *, notes):
    assert task.answer() == "".join(hub.pieces(task)) == answer
    assert hub.notes(task) == notes


def assert_pauses(client, name, task, question, reply, answer):
    paused = client.run(task, agent=name)
    assert (paused.state, paused.text) == ("input-required", question)
    assert client.reply(paused, reply).answer() == answer
