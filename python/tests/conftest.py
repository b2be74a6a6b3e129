import faulthandler
import threading

import baton
import pytest
from harness import Hub, Stage, example
from model import Model

pytest.register_assert_rewrite("contract")

POLICY = """
tripwires:
  - id: big_refund
    condition: "args.amount > 500"
    when: {hook: tool_call, tool: refund}
    on_fail: {decision: escalate, reason: Refunds over 500 need approval}
  - id: wires
    condition: "text contains 'wire the money'"
    on_fail: {decision: escalate, reason: Wires need approval}
"""


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    (folder / "policy.yaml").write_text(POLICY)
    hub = Hub(folder, "--policy=policy.yaml")
    hub.keys = {name: hub.key(name) for name in ("alice", "bob")}
    yield hub
    hub.kill()


@pytest.fixture(scope="session")
def alice(hub):
    with baton.Client(hub.url, hub.keys["alice"]) as client:
        yield client


@pytest.fixture(scope="session")
def bob(hub):
    with baton.Client(hub.url, hub.keys["bob"]) as client:
        yield client


@pytest.fixture(scope="session")
def model_server():
    server = Model()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def model(model_server, monkeypatch):
    model_server.reset()
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    return model_server


@pytest.fixture
def stage(hub, model, monkeypatch, request):
    """Agents with a key of the test's own, which are gone from the hub afterwards."""
    # A hang ends the run with every thread's stack.
    faulthandler.dump_traceback_later(180, exit=True)
    monkeypatch.setenv("BATON_URL", hub.url)
    monkeypatch.setenv("BATON_TOKEN", hub.key(f"owner-{id(request)}", "agent"))
    stage = Stage()
    yield stage
    for agent in list(stage.agents):
        stage.stop(agent)
    for agent in hub.api("GET", "/agents").json()["agents"] or ():
        hub.api("DELETE", f"/agents/{agent['name']}").raise_for_status()
    stage.loop.call_soon_threadsafe(stage.loop.stop)
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def owner(stage):
    """A client with the key of the stage's agents."""
    with baton.Client() as client:
        yield client


@pytest.fixture
def greeter(stage):
    return stage.serve(example("hello")["agent"])
