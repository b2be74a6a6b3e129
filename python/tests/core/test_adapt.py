import dataclasses
import subprocess
import sys
import threading

import baton
import pytest
from baton import adapters
from harness import ROOT


class Notes:
    """Takes notes."""

    name = "notes"

    def __init__(self):
        self.notes = []

    def take(self, text):
        self.notes.append(text)
        return " ".join(self.notes)


@pytest.mark.parametrize("method", ["run", "invoke", "kickoff", "__call__"])
@pytest.mark.parametrize("as_class", [False, True])
def test_each_conversation_has_an_object_of_its_own(stage, alice, bob, method, as_class):
    kind = type("Kind", (Notes,), {method: Notes.take, "__doc__": "Takes notes."})
    name = stage.serve(baton.adapt(kind if as_class else kind(), visibility="public"))
    assert alice.run("a", agent=name, session="s").answer() == "a"
    assert bob.run("b", agent=name, session="s").answer() == "b"
    assert alice.run("c", agent=name, session="s").answer() == "a c"


def test_a_function_is_described_by_its_docstring(stage, owner):
    async def shout(text):
        """Turn text into capital letters."""
        return text.upper()

    stage.serve(baton.adapt(shout))
    task = owner.run("capital letters")
    assert (task.agent, task.answer()) == ("shout", "CAPITAL LETTERS")


def test_keys_map_the_input_and_the_output(stage, alice):
    name = stage.adapt(lambda state: {"out": state["in"] * 2}, input="in", output="out")
    assert alice.run("ab", agent=name).answer() == "abab"
    name = stage.adapt(lambda text: {}, name="other", output="out")
    assert "has no 'out'" in alice.run("ab", agent=name).text


def test_data_is_answered_as_json(stage, alice):
    total = dataclasses.make_dataclass("Total", ["amount"])
    assert alice.run("?", agent=stage.adapt(lambda text: total(3))).answer() == '{"amount": 3}'


def test_an_object_may_give_its_own_card(stage, owner):
    class Carded:
        def to_a2a_card(self):
            skills = [{"id": "sum", "name": "Add numbers"}, {"id": "spell", "name": "Spell words"}]
            return {"name": "tutor", "description": "Teaches", "skills": skills}

        def run(self, message, context):
            return context.skill

    stage.serve(baton.adapt(Carded()))
    assert owner.run("Spell these words").answer() == "spell"


def test_a_registered_adapter_comes_first(stage, owner, monkeypatch):
    class NotesAdapter(baton.Adapter):
        def matches(self, obj):
            return isinstance(obj, Notes)

        def to_card(self, obj):
            return baton.Card("scribe", "Takes notes")

        def to_handler(self, obj):
            return obj.take

    with pytest.raises(baton.SetupError, match="register_adapter"):
        baton.adapt(Notes())
    monkeypatch.setattr(adapters, "_registered", [])
    baton.register_adapter(NotesAdapter())
    assert owner.run("a", agent=stage.serve(baton.adapt(Notes()))).answer() == "a"


def test_a_session_with_an_open_question_takes_no_other_task(stage, alice):
    name = stage.adapt(lambda text, context: context.ask_sync("Sure?"))
    first = alice.run("a", agent=name)
    second = alice.run("b", agent=name, session=first.session)
    assert second.state == "failed"
    assert f"task {first.id} of this session waits" in second.text
    assert alice.reply(first, "yes").answer() == "yes"


class Locked:
    """Holds what cannot be copied."""

    name = "locked"

    def __init__(self):
        self.lock = threading.Lock()

    def run(self, text):
        return text


class Deaf(Notes):
    """Takes no task."""

    def run(self):
        return "the same"


@pytest.mark.parametrize(
    ("obj", "advice"),
    [
        (lambda text: text, "name= and description="),
        (Locked(), "cannot be copied.*factory="),
        (Deaf(), "cannot be given a task"),
        (None, "either an object or factory="),
    ],
)
def test_an_object_that_cannot_serve_is_refused_at_start(obj, advice):
    with pytest.raises(baton.SetupError, match=advice):
        baton.adapt(obj)


def test_no_framework_is_imported_for_an_object_of_another_kind():
    script = (
        "import baton, sys; baton.adapt(str.upper, name='a', description='b');"
        "print([m for m in sys.modules if m.startswith(('lang', 'autogen', 'crewai', 'ag2'))])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "python" / "src")
    assert printed.strip() == b"[]"
