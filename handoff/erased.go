package handoff

import "time"

// ErasedEvents returns what stands in for the events of a task whose content was
// erased: the caller's message, any answer and the last status, each saying so.
func (t Task) ErasedEvents() []Event {
	notice := []Part{{Text: "erased: this task's content was removed on " + t.Erased.UTC().Format(time.DateOnly)}}
	events := []Event{{Seq: 1, Time: t.Created, State: Submitted, Message: &Message{ID: t.ID + "-1", FromCaller: true, Parts: notice}}}
	if t.State == Completed {
		// Some clients read only artifacts, and would show an empty success.
		events = append(events, Event{Seq: t.Seq - 1, Time: t.Updated, Artifact: &Artifact{ID: "erased", Parts: notice}, LastChunk: true})
	}
	return append(events, Event{Seq: t.Seq, Time: t.Updated, State: t.State, Message: &Message{ID: t.ID + "-erased", Parts: notice}})
}
