package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/baton/baton/handoff"
)

// The SDK's types are the way to and from gRPC: its pbconv packages convert
// them to the protobufs of either version. Protobuf holds every number in data
// and metadata as a float64.

// SendToSDK converts s for a gRPC peer that speaks d.
func SendToSDK(d Dialect, s Send) (*a2a.SendMessageRequest, error) {
	c := converter{dialect: d}
	req := &a2a.SendMessageRequest{
		Tenant:   s.Tenant,
		Message:  c.toMessage(s.IDs, &s.Message),
		Metadata: c.toMetadata(s.Metadata),
		Config: &a2a.SendMessageConfig{
			AcceptedOutputModes: s.OutputModes,
			ReturnImmediately:   s.ReturnImmediately,
			HistoryLength:       s.HistoryLength,
		},
	}
	if len(s.Push) > 0 {
		c.check(json.Unmarshal(s.Push, &req.Config.PushConfig))
	}
	return req, c.err
}

// SendFromSDK converts what a gRPC peer that speaks d sent. Push is in [V1].
func SendFromSDK(d Dialect, req *a2a.SendMessageRequest) (Send, error) {
	if req == nil || req.Message == nil {
		return Send{}, errNoMessage
	}
	c := converter{dialect: d}
	s := Send{
		IDs:      idsOf(req.Message),
		Tenant:   req.Tenant,
		Message:  *c.fromMessage(req.Message),
		Metadata: c.fromMetadata(req.Metadata),
	}
	if config := req.Config; config != nil {
		s.OutputModes, s.ReturnImmediately, s.HistoryLength = config.AcceptedOutputModes, config.ReturnImmediately, config.HistoryLength
		if config.PushConfig != nil {
			s.Push = c.marshal(config.PushConfig)
		}
	}
	return s, c.err
}

// ResultToSDK converts r for a gRPC peer that speaks d.
func ResultToSDK(d Dialect, r Result) (a2a.Event, error) {
	c := converter{dialect: d}
	var event a2a.Event
	switch e := r.Event; {
	case r.Snapshot != nil:
		event = c.toTask(r.IDs, r.Snapshot)
	case r.Message != nil:
		event = c.toMessage(r.IDs, r.Message)
	case e == nil:
		return nil, errEmptyResult
	case e.Artifact != nil:
		event = &a2a.TaskArtifactUpdateEvent{
			TaskID: a2a.TaskID(r.Task), ContextID: r.Context, Metadata: c.toMetadata(e.Metadata),
			Artifact: c.toArtifact(e.Artifact), Append: e.Append, LastChunk: e.LastChunk,
		}
	default:
		event = &a2a.TaskStatusUpdateEvent{
			TaskID: a2a.TaskID(r.Task), ContextID: r.Context, Metadata: c.toMetadata(e.Metadata),
			Status: c.toStatus(r.IDs, e.State, e.Message, e.Time),
		}
	}
	return event, c.err
}

// ResultFromSDK converts what a gRPC peer that speaks d replied.
func ResultFromSDK(d Dialect, event a2a.Event) (Result, error) {
	c := converter{dialect: d}
	var r Result
	switch e := event.(type) {
	case *a2a.Task:
		r.Snapshot = c.fromTask(e)
	case *a2a.Message:
		r.Message = c.fromMessage(e)
	case *a2a.TaskStatusUpdateEvent:
		r.Event = &handoff.Event{Metadata: c.fromMetadata(e.Metadata)}
		r.Event.State, r.Event.Message, r.Event.Time = c.fromStatus(e.Status)
	case *a2a.TaskArtifactUpdateEvent:
		if e.Artifact == nil {
			return Result{}, errEmptyResult
		}
		artifact := c.fromArtifact(e.Artifact)
		r.Event = &handoff.Event{Artifact: &artifact, Append: e.Append, LastChunk: e.LastChunk, Metadata: c.fromMetadata(e.Metadata)}
	default:
		return Result{}, errEmptyResult
	}
	r.IDs = idsOf(event)
	return r, c.err
}

func idsOf(event a2a.Event) IDs {
	info := event.TaskInfo()
	return IDs{string(info.TaskID), info.ContextID}
}

// converter keeps the first error of a conversion.
type converter struct {
	dialect Dialect
	err     error
}

func (c *converter) check(err error) {
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("data or metadata is not JSON: %w", err))
	}
}

func (c *converter) marshal(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	c.check(err)
	return encoded
}

func (c *converter) toMetadata(m handoff.Metadata) (plain map[string]any) {
	if len(m) > 0 {
		c.check(json.Unmarshal(c.marshal(m), &plain))
	}
	return plain
}

func (c *converter) fromMetadata(plain map[string]any) (m handoff.Metadata) {
	if len(plain) > 0 {
		c.check(m.UnmarshalJSON(c.marshal(plain)))
	}
	return m
}

func (c *converter) toTask(ids IDs, t *Task) *a2a.Task {
	out := &a2a.Task{
		ID: a2a.TaskID(ids.Task), ContextID: ids.Context,
		Status: c.toStatus(ids, t.State, t.Message, t.Time), Metadata: c.toMetadata(t.Metadata),
	}
	for i := range t.Artifacts {
		out.Artifacts = append(out.Artifacts, c.toArtifact(&t.Artifacts[i]))
	}
	for i := range t.History {
		out.History = append(out.History, c.toMessage(ids, &t.History[i]))
	}
	return out
}

func (c *converter) fromTask(t *a2a.Task) *Task {
	out := &Task{Metadata: c.fromMetadata(t.Metadata)}
	out.State, out.Message, out.Time = c.fromStatus(t.Status)
	for _, a := range t.Artifacts {
		if a != nil {
			out.Artifacts = append(out.Artifacts, c.fromArtifact(a))
		}
	}
	for _, m := range t.History {
		if m != nil {
			out.History = append(out.History, *c.fromMessage(m))
		}
	}
	return out
}

func (c *converter) toStatus(ids IDs, state handoff.State, m *handoff.Message, at time.Time) a2a.TaskStatus {
	status := a2a.TaskStatus{Message: c.toMessage(ids, m)}
	if state != "" {
		status.State = a2a.TaskState(StateName(V1, state))
	}
	if !at.IsZero() {
		status.Timestamp = &at
	}
	return status
}

func (c *converter) fromStatus(s a2a.TaskStatus) (_ handoff.State, _ *handoff.Message, at time.Time) {
	if s.Timestamp != nil {
		at = s.Timestamp.UTC()
	}
	return ParseState(string(s.State)), c.fromMessage(s.Message), at
}

func (c *converter) toMessage(ids IDs, m *handoff.Message) *a2a.Message {
	if m == nil {
		return nil
	}
	out := &a2a.Message{
		ID: m.ID, TaskID: a2a.TaskID(ids.Task), ContextID: ids.Context, Role: a2a.MessageRoleAgent,
		Parts: c.toParts(m.Parts), Metadata: c.toMetadata(m.Metadata), Extensions: m.Extensions,
	}
	if m.FromCaller {
		out.Role = a2a.MessageRoleUser
	}
	for _, id := range m.References {
		out.ReferenceTasks = append(out.ReferenceTasks, a2a.TaskID(id))
	}
	return out
}

func (c *converter) fromMessage(m *a2a.Message) *handoff.Message {
	if m == nil {
		return nil
	}
	out := &handoff.Message{
		ID: m.ID, FromCaller: m.Role == a2a.MessageRoleUser,
		Parts: c.fromParts(m.Parts), Metadata: c.fromMetadata(m.Metadata), Extensions: m.Extensions,
	}
	for _, id := range m.ReferenceTasks {
		out.References = append(out.References, string(id))
	}
	return out
}

func (c *converter) toArtifact(a *handoff.Artifact) *a2a.Artifact {
	return &a2a.Artifact{
		ID: a2a.ArtifactID(a.ID), Name: a.Name, Description: a.Description,
		Parts: c.toParts(a.Parts), Metadata: c.toMetadata(a.Metadata), Extensions: a.Extensions,
	}
}

func (c *converter) fromArtifact(a *a2a.Artifact) handoff.Artifact {
	return handoff.Artifact{
		ID: string(a.ID), Name: a.Name, Description: a.Description,
		Parts: c.fromParts(a.Parts), Metadata: c.fromMetadata(a.Metadata), Extensions: a.Extensions,
	}
}

func (c *converter) toParts(parts []handoff.Part) a2a.ContentParts {
	out := make(a2a.ContentParts, len(parts))
	for i, p := range parts {
		if c.dialect != V1 {
			p = toV03(p)
		}
		part := &a2a.Part{Filename: p.Filename, MediaType: p.MediaType, Metadata: c.toMetadata(p.Metadata)}
		switch {
		case len(p.Data) > 0:
			var data a2a.Data
			c.check(json.Unmarshal(p.Data, &data.Value))
			part.Content = data
		case p.Bytes != nil:
			part.Content = a2a.Raw(p.Bytes)
		case p.URL != "":
			part.Content = a2a.URL(p.URL)
		default:
			part.Content = a2a.Text(p.Text)
		}
		out[i] = part
	}
	return out
}

func (c *converter) fromParts(parts a2a.ContentParts) (out []handoff.Part) {
	for _, in := range parts {
		if in == nil {
			continue
		}
		p := handoff.Part{Filename: in.Filename, MediaType: in.MediaType, Metadata: c.fromMetadata(in.Metadata)}
		switch content := in.Content.(type) {
		case a2a.Text:
			p.Text = string(content)
		case a2a.Data:
			p.Data = c.marshal(content.Value)
		case a2a.URL:
			p.URL = string(content)
		case a2a.Raw:
			if p.Bytes = content; content == nil {
				p.Bytes = []byte{}
			}
		}
		if c.dialect != V1 {
			p = fromV03(p)
		}
		out = append(out, p)
	}
	return out
}
