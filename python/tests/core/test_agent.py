import asyncio
import logging
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import baton
import pytest
from harness import EXAMPLES, PATIENCE, ROOT, eventually


def returns(message):
    return f"got {message}"


async def returns_later(message):
    return f"got {message}"


def yields(message):
    yield from ("got ", message)


async def yields_later(message):
    yield "got "
    yield message


@pytest.mark.parametrize(
    ("skill", "pieces"),
    [
        (returns, ["got it"]),
        (returns_later, ["got it"]),
        (yields, ["got ", "it"]),
        (yields_later, ["got ", "it"]),
    ],
)
def test_a_skill_returns_or_streams(stage, hub, alice, skill, pieces):
    task = alice.run("it", agent=stage.skill(skill).name)
    assert task.answer() == "got it"
    assert hub.pieces(task) == pieces


def test_what_is_returned_replaces_what_was_streamed(stage, hub, alice):
    def think(message, context):
        context.progress("starting")
        context.stream("let me see")
        return "42"

    assert alice.run("?", agent=stage.skill(think).name).answer() == "42"
    printed = hub.command("run", "--no-stream", "--agent=worker", "?", key=hub.keys["alice"])
    assert printed == "42\n"


def test_the_hub_routes_to_the_right_skill(stage, owner):
    agent = baton.Agent("desk", "Helps around the office")
    agent.skill("print", "Print documents on paper")(lambda message: "printed")
    agent.skill("coffee", "Brew coffee and espresso")(lambda message: "brewed")
    stage.serve(agent)
    assert owner.run("Brew an espresso coffee").answer() == "brewed"


def test_an_agent_is_private_unless_it_says_otherwise(greeter, owner, alice):
    assert owner.run("Ada", agent=greeter).answer() == "Hello, Ada!"
    with pytest.raises(baton.BatonError):
        alice.run("Ada", agent=greeter).answer()


def test_a_skill_sees_the_whole_handoff_and_returns_files(stage, alice):
    seen = []

    def look(message, context):
        seen.append(context)
        for part in context.parts[1:]:
            context.attach(part)

    parts = [
        baton.Part(content=b"\0\xff", filename="a.bin", media_type="application/octet-stream"),
        baton.Part(data={"n": 2**60 + 1}),
    ]
    work = baton.Handoff("look", parts, intent="why", assumptions=["so"], metadata={"k": 1})
    task = alice.run(work, agent=stage.skill(look).name)
    assert (task.state, task.attachments) == ("completed", parts)
    [c] = seen
    assert (c.task_id, c.skill, c.sender) == (task.id, "work", "alice")
    assert (c.intent, c.assumptions, c.metadata["k"]) == ("why", ["so"], 1)


def test_the_session_id_is_one_callers_own(stage, alice, bob):
    name = stage.skill(lambda message, context: context.session_id).name
    asked = [(alice, "s"), (alice, "s"), (bob, "s"), (alice, "t")]
    ids = [who.run("?", agent=name, session=session).answer() for who, session in asked]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def raises(error):
    def skill(message):
        raise error

    return skill


@pytest.mark.parametrize(
    ("skill", "reason"),
    [
        (raises(baton.Failure("no such order")), "no such order"),
        (raises(ValueError("password=hunter2")), "raised ValueError"),
        (raises(SystemExit()), "raised SystemExit"),
        (raises(StopIteration()), "raised RuntimeError"),
        (lambda message: None, "without giving an answer"),
        (lambda message: {"a": [threading.Event()]}, "holds a Event"),
        (lambda message: iter([object()]), "only text can be streamed"),
        (lambda message: "x" * (33 << 20), "over 32 MiB"),
    ],
)
def test_a_failure_is_never_an_answer(stage, alice, skill, reason):
    task = alice.run("?", agent=stage.skill(skill).name)
    assert task.state == "failed"
    assert reason in task.text
    assert "hunter2" not in task.text and "object at" not in task.text


def asks(message, context):
    return f"{context.ask_sync('How many?')} {context.ask_sync('Colour?')} {message}"


def test_a_skill_asks_questions(stage, alice):
    task = alice.run("pens", agent=stage.skill(asks).name)
    assert (task.state, task.text) == ("input-required", "How many?")
    task = alice.reply(task, "3")
    assert (task.state, task.text) == ("input-required", "Colour?")
    assert alice.reply(task, "red").answer() == "3 red pens"


def test_a_skill_that_gives_up_on_its_question_still_answers(stage, alice):
    gave_up = threading.Event()

    async def impatient(message, context):
        try:
            return await asyncio.wait_for(context.ask("Well?"), 0.01)
        except asyncio.TimeoutError:
            gave_up.set()
            return "too late"

    task = alice.run("?", agent=stage.skill(impatient).name)
    assert gave_up.wait(PATIENCE)
    assert alice.reply(task, "yes").answer() == "too late"


def test_a_reply_to_a_forgotten_question_is_not_taken_for_a_task(stage, alice):
    name = stage.skill(asks, max_conversations=1).name
    first, second = alice.run("pens", agent=name), alice.run("ink", agent=name)
    assert "send the task again" in alice.reply(first, "3").text
    assert alice.reply(second, "3").text == "Colour?"


def test_conversations_are_bounded(stage, alice):
    def recall(message, context):
        return str(sum(turn.role == "user" for turn in context.history))

    name = stage.skill(recall, max_conversations=2).name
    turns = [alice.run("?", agent=name, session=session).answer() for session in "aabacba"]
    assert turns == ["0", "1", "0", "2", "0", "0", "0"]
    long = [alice.run("x" * 40_000, agent=name, session="long").answer() for _ in range(4)]
    assert long == ["0", "1", "2", "2"]
    name = stage.skill(recall, "forgetful", conversation_timeout=1e-9).name
    assert [alice.run("?", agent=name, session="a").answer() for _ in range(2)] == ["0", "0"]


@pytest.mark.parametrize("paused", [False, True])
def test_cancel_reaches_a_skill_and_what_it_delegated(stage, alice, paused):
    begun, stopped = threading.Event(), []

    async def child(message, context):
        try:
            begun.set()
            await (context.ask("Well?") if paused else asyncio.sleep(PATIENCE))
        except asyncio.CancelledError:
            stopped.append("child")
            raise

    async def parent(message, context):
        try:
            await context.delegate(message, agent="child")
            await context.ask("The child has a question.")
        finally:
            stopped.append("parent")

    stage.skill(child, "child")
    task = alice.run("go", agent=stage.skill(parent).name, wait=paused)
    assert begun.wait(PATIENCE)
    assert alice.cancel(task).state == "canceled"
    eventually(lambda: sorted(stopped) == ["child", "parent"])


def test_a_skill_searches_delegates_and_answers_a_question(stage, hub, alice):
    stationer = baton.Agent("stationer", "Orders pens and paper", visibility="public")
    stationer.skill("order", "Order pens and paper")(asks)
    stage.serve(stationer)

    async def buy(message, context):
        [best, *_] = await buyer.search(message)
        task = await buyer.delegate(message, agent=best.name, skill=best.best_skill_id)
        while task.state == "input-required":
            task = await context.delegate(task.text.upper(), reply_to=task)
        return task.text

    buyer = stage.skill(buy)
    task = alice.run("order pens", agent=buyer.name)
    assert task.answer() == "HOW MANY? COLOUR? order pens"
    assert [child["agent"] for child in hub.children(task)] == ["stationer"]


def test_a_client_inside_a_skill_is_linked_too(stage, hub, alice, owner, greeter):
    name = stage.skill(lambda message: owner.run(message, agent=greeter).answer()).name
    task = alice.run("Ada", agent=name)
    assert task.answer() == "Hello, Ada!"
    assert len(hub.children(task)) == 1


def test_a_callers_trace_names_no_private_agent_of_another(stage, hub, alice, greeter):
    name = stage.skill(lambda text, context: context.delegate_sync(text, agent=greeter).text).name
    task = alice.run("Ada", agent=name)
    trace = hub.command("trace", task.session, "--json", key=hub.keys["alice"])
    assert "an agent that is not open to you" in trace
    assert "greet" not in trace
    assert "greeter" in hub.command("trace", task.session, key=hub.admin_key)


def test_a_refused_delegation_fails_with_its_reason(stage, alice):
    name = stage.skill(lambda message, context: context.delegate_sync(message).text).name
    task = alice.run("zzz qqq", agent=name)
    assert task.state == "failed"
    assert "is rejected" in task.text


def test_a_delegation_waits_for_its_approval(stage, hub, alice):
    stage.skill(returns, "bank")
    pay = stage.skill(lambda _, context: context.delegate_sync("wire the money", agent="bank").text)
    task = alice.run("pay", agent=pay.name, wait=False)
    [approval] = eventually(lambda: hub.api("GET", "/approvals").json())
    hub.command("approvals", "approve", approval["id"], key=hub.key("carol", "approver"))
    assert hub.pieces(task) == ["got wire the money"]


def test_many_blocking_skills_run_at_once(stage, alice):
    together = threading.Barrier(12, timeout=PATIENCE)
    name = stage.skill(lambda message: str(together.wait())).name
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda _: alice.run("?", agent=name).answer(), range(12))
    assert len(set(answers)) == 12


def test_a_stopping_agent_finishes_its_tasks(stage, alice):
    begun = threading.Event()

    async def slow(message):
        begun.set()
        await asyncio.sleep(0.3)
        return "done"

    agent = stage.skill(slow)
    task = alice.run("?", agent=agent.name, wait=False)
    assert begun.wait(PATIENCE)
    stage.stop(agent)
    assert alice.task(task).answer() == "done"


def test_a_task_that_a_stopping_agent_abandons_is_uncertain(stage, alice, monkeypatch):
    monkeypatch.setattr(baton._agent, "DRAIN", 0)
    begun = threading.Event()

    async def endless(message):
        begun.set()
        await asyncio.sleep(PATIENCE)

    agent = stage.skill(endless)
    task = alice.run("?", agent=agent.name, wait=False)
    assert begun.wait(PATIENCE)
    stage.stop(agent)
    eventually(lambda: alice.task(task).state == "uncertain")


def test_a_refusal_that_will_not_change_ends_the_start(stage, hub):
    with pytest.raises(baton.SetupError, match="refuses the key"):
        stage.skill(returns, token="wrong")
    stage.skill(returns)
    with pytest.raises(baton.SetupError, match=r"another user.*agents remove"):
        stage.skill(returns, token=hub.key("intruder", "agent"))


def test_a_url_with_a_path_is_pointed_out(stage, hub, caplog):
    agent = baton.Agent("lost", "Looks for the hub", url=f"{hub.url}/a2a")
    agent.skill("work", "Works")(returns)
    serving = asyncio.run_coroutine_threadsafe(agent.serve(), stage.loop)
    eventually(lambda: "with no path such as /a2a" in caplog.text)
    serving.cancel()


def test_search_without_a_connection_warns_and_finds_nothing(caplog):
    assert asyncio.run(baton.Agent("a", "b").search("anything")) == []
    assert caplog.record_tuples == [
        ("baton", logging.WARNING, "search found nothing: the agent is not connected")
    ]


@pytest.mark.parametrize(
    ("declare", "advice"),
    [
        (lambda agent: agent.skill(returns), "parentheses"),
        (lambda agent: agent.skill()(returns), "description or docstring"),
        (lambda agent: agent.skill("a", "b")(lambda: ""), r"should take \(message\)"),
        (lambda agent: agent.skill("a", "b", tags="red")(returns), "must be lists"),
        (lambda agent: agent.run(), "no skills"),
    ],
)
def test_a_mistake_in_an_agent_is_named(declare, advice):
    with pytest.raises(baton.SetupError, match=advice):
        declare(baton.Agent("a", "b"))


def test_the_ten_line_example_runs_until_it_is_terminated(owner, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python" / "src"))
    with subprocess.Popen([sys.executable, EXAMPLES / "hello.py"], stderr=subprocess.PIPE) as hello:
        try:
            assert b"greeter is connected" in hello.stderr.readline()
            assert owner.run("Say hello to Ada").answer() == "Hello, Ada!"
        finally:
            hello.send_signal(signal.SIGTERM)
        assert (hello.wait(PATIENCE), hello.stderr.read()) == (0, b"")
