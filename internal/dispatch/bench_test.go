package dispatch_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/dispatch"
)

// BenchmarkSend compares a send with a bare POST that neither builds nor reads
// any JSON. Both include the server.
func BenchmarkSend(b *testing.B) {
	reply := task(state("completed"), answer("echo: hello"), `"history":[`+message("user", "hello")+"]")
	server := httptest.NewServer(result(reply))
	defer server.Close()

	b.Run("post", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			resp, err := http.Post(server.URL, "application/json", strings.NewReader(reply))
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
	})
	b.Run("send", func(b *testing.B) {
		b.ReportAllocs()
		agent, req := connect(b, cardAt(server.URL), dispatch.Options{}), request("hello")
		req.Message.ID, req.Brief = "m", handoff.Brief{Task: "t", Skill: "echo", Delegation: "token"}
		for b.Loop() {
			if err := agent.Send(b.Context(), req, func(dispatch.Update) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkNewA2A(b *testing.B) {
	b.ReportAllocs()
	c := cardAt("http://agent.invalid")
	for b.Loop() {
		if _, err := dispatch.NewA2A(c, dispatch.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
