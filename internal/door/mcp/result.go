package mcp

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/baton/baton/handoff"
)

// outcome is a task as the tools' structured content shows it.
type outcome struct {
	TaskID  string        `json:"task_id"`
	Session string        `json:"session"`
	State   handoff.State `json:"state"`
	Agent   string        `json:"agent,omitempty"`
	Skill   string        `json:"skill,omitempty"`
	// Text is the answer, the question or the reason. Half an answer is left out.
	Text string `json:"text"`
	Code string `json:"code,omitempty"`
	// Note says where the task stands, and what to do next.
	Note string `json:"note"`
}

// resultOf gives the task's text, then its files and data, then the hub's note.
// Some clients show a model only the content, and others only the structure.
func resultOf(t handoff.Task) *sdk.CallToolResult {
	note, wrong := standing(t)
	out := outcome{
		TaskID: t.ID, Session: t.Session, State: t.State, Agent: t.Agent, Skill: t.Skill, Code: t.Code,
		Note: fmt.Sprintf("[Task %s, session %s] %s", t.ID, t.Session, note),
	}
	var content []sdk.Content
	if t.State.Settled() {
		out.Text = t.Text
		content = append(texts(t.Text), attachments(t)...)
	}
	return &sdk.CallToolResult{Content: append(content, texts(out.Note)...), StructuredContent: out, IsError: wrong}
}

// standing says where t stands, and whether that is something gone wrong.
func standing(t handoff.Task) (note string, wrong bool) {
	switch {
	case t.State == handoff.Completed:
		return "Completed by " + t.Agent + ". Pass this session to delegate to follow up.", false
	case !t.State.Settled():
		return "Not finished: it is still " + string(t.State) + ". Call task_status with wait_seconds.", false
	case t.State == handoff.InputRequired && t.Code == "":
		return "Not finished: " + t.Agent + " asks a question. Answer it by calling delegate with reply_to.", false
	case t.State.Waiting():
		return "Not done: it waits for a person to act outside these tools. Do not send it again; call task_status later.", true
	default:
		return "Not done: it is " + string(t.State) + ". Call explain to learn why.", true
	}
}

func texts(text string) []sdk.Content {
	if text == "" {
		return nil
	}
	return []sdk.Content{&sdk.TextContent{Text: text}}
}

func attachments(t handoff.Task) []sdk.Content {
	var parts []handoff.Part
	for _, a := range t.Artifacts {
		parts = append(parts, a.Parts...)
	}
	if t.Status != nil {
		parts = append(parts, t.Status.Parts...)
	}
	var content []sdk.Content
	for i, p := range parts {
		name := cmp.Or(p.Filename, fmt.Sprintf("part-%d", i+1))
		switch {
		case p.IsText():
		case len(p.Data) > 0:
			content = append(content, &sdk.TextContent{Text: string(p.Data)})
		case p.Bytes == nil:
			content = append(content, &sdk.ResourceLink{URI: p.URL, Name: name, MIMEType: p.MediaType})
		case strings.HasPrefix(p.MediaType, "image/"):
			content = append(content, &sdk.ImageContent{Data: p.Bytes, MIMEType: p.MediaType})
		case strings.HasPrefix(p.MediaType, "audio/"):
			content = append(content, &sdk.AudioContent{Data: p.Bytes, MIMEType: p.MediaType})
		default:
			uri := "baton://tasks/" + t.ID + "/" + url.PathEscape(name)
			content = append(content, &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: uri, MIMEType: p.MediaType, Blob: p.Bytes}})
		}
	}
	return content
}
