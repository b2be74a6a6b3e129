import asyncio
import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import baton
import pytest
from baton import _link, _network
from harness import PATIENCE, Hub, eventually


class Relay:
    """Stands between an agent and the hub, to cut or hold up their connections."""

    def __init__(self, hub):
        self.target = ("127.0.0.1", int(hub.url.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets, self.from_hub = [], b""
        self.open = threading.Event()
        self.open.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.target)
                self.sockets += [near, far]
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, sink, from_hub):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and self.open.wait():
                self.from_hub += data if from_hub else b""
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(hub):
    relay = Relay(hub)
    yield relay
    relay.open.set()
    relay.listener.close()


def test_an_answer_is_delivered_once_on_a_later_connection(stage, hub, relay, alice):
    begun, cut, done = threading.Event(), threading.Event(), threading.Event()

    def count(message):
        yield "one "
        begun.set()
        cut.wait(PATIENCE)
        yield from ("two ", "three")
        done.set()

    task = alice.run("count", agent=stage.skill(count, url=relay.url).name, wait=False)
    assert begun.wait(PATIENCE)
    relay.open.clear()
    cut.set()
    assert done.wait(PATIENCE)
    relay.cut()
    relay.open.set()
    assert hub.pieces(task) == ["one ", "two ", "three"]
    assert alice.task(task).answer() == "one two three"


def test_blocking_the_event_loop_stalls_no_heartbeat(stage, relay, alice, monkeypatch):
    monkeypatch.setattr(_link, "HEARTBEAT", 0.02)

    async def hog(message):
        before = relay.from_hub.count(b"heartbeat_ack")
        eventually(lambda: relay.from_hub.count(b"heartbeat_ack") > before + 3)
        return "still here"

    assert alice.run("?", agent=stage.skill(hog, url=relay.url).name).answer() == "still here"


def test_a_search_that_gets_no_answer_warns_and_finds_nothing(stage, relay, monkeypatch, caplog):
    agent = stage.skill(lambda message: "", url=relay.url)
    assert [match.name for match in stage.wait(agent.search("the work of a test"))] == ["worker"]
    monkeypatch.setattr(_network, "SEARCH_TIMEOUT", 0.1)
    relay.open.clear()
    assert stage.wait(agent.search("the work of a test")) == []
    relay.open.set()
    assert "search found nothing: no answer in 0.1 s" in caplog.messages


def test_a_task_and_its_delegation_outlive_a_crash_of_the_hub(stage, tmp_path):
    hub = Hub(tmp_path)
    where = {"url": hub.url, "token": hub.admin_key}
    begun, crashed, runs = threading.Event(), threading.Event(), []

    async def child(message):
        runs.append(message)
        begun.set()
        await asyncio.to_thread(crashed.wait, PATIENCE)
        return "done"

    try:
        stage.skill(child, "child", **where)
        stage.skill(lambda text, context: context.delegate_sync(text, agent="child").text, **where)
        with ThreadPoolExecutor() as pool, baton.Client(**where) as client:
            waiting = pool.submit(client.run, "go", agent="worker")
            assert begun.wait(PATIENCE)
            hub.kill()
            crashed.set()
            hub.revive()
            assert waiting.result().answer() == "done"
        assert runs == ["go"]
    finally:
        hub.kill()
