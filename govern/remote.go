package govern

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/policy"
)

const (
	remoteTimeout = 30 * time.Second
	maxAnswer     = 4 << 20
)

// Remote is a hub in another process.
type Remote struct {
	URL string
	// Key says who the sender is.
	Key string
	// Client is [http.DefaultClient] if unset.
	Client *http.Client
}

// Judge implements [Judge]. A refusal of the request is a [*handoff.Error].
func (r Remote) Judge(ctx context.Context, s policy.Submission) (j handoff.Judgement, err error) {
	body, err := json.Marshal(s.Trace)
	if err != nil {
		return j, err
	}
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	target := strings.TrimRight(r.URL, "/") + "/api/v1/traces?approval=" + url.QueryEscape(s.Approval)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return j, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Baton-Delegation": {s.Delegation}}
	if r.Key != "" {
		req.Header.Set("Authorization", "Bearer "+r.Key)
	}
	resp, err := cmp.Or(r.Client, http.DefaultClient).Do(req)
	if err != nil {
		return j, err
	}
	defer func() { _ = resp.Body.Close() }()
	answer := json.NewDecoder(io.LimitReader(resp.Body, maxAnswer))
	if resp.StatusCode == http.StatusOK {
		if err := answer.Decode(&j); err != nil {
			return handoff.Judgement{}, fmt.Errorf("the hub's verdict is unreadable: %w", err)
		}
		return j, nil
	}
	var problem struct {
		Code   handoff.Code `json:"code"`
		Detail string       `json:"detail"`
	}
	if answer.Decode(&problem) != nil || problem.Detail == "" {
		return j, fmt.Errorf("the hub answered %q: check its URL", resp.Status)
	}
	return j, &handoff.Error{Code: problem.Code, Message: problem.Detail}
}
