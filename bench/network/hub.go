package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// hub is `baton serve`. It keeps its address and its data when started again.
type hub struct {
	binary, encoder string
	dir, url, key   string
	process         *exec.Cmd
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

func (h *hub) prepare(ctx context.Context) (err error) {
	if h.dir, err = os.MkdirTemp("", "baton-network-"); err != nil || h.binary != "" {
		return err
	}
	h.binary = filepath.Join(h.dir, "baton")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", h.binary, "./cmd/baton").CombinedOutput(); err != nil {
		return fmt.Errorf("building baton: %w\n%s", err, out)
	}
	return nil
}

func (h *hub) start(ctx context.Context) error {
	address := cmp.Or(strings.TrimPrefix(h.url, "http://"), "127.0.0.1:0")
	process := exec.CommandContext(ctx, h.binary, "serve", "--json", "--listen="+address, "--data="+h.dir, "--encoder="+h.encoder)
	process.Stderr = os.Stderr
	out, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	h.process = process
	var greeting struct {
		URL     string `json:"url"`
		KeyFile string `json:"key_file"`
	}
	if err := json.NewDecoder(out).Decode(&greeting); err != nil {
		return fmt.Errorf("the hub did not start: %w", err)
	}
	key, err := os.ReadFile(greeting.KeyFile)
	h.url, h.key = greeting.URL, strings.TrimSpace(string(key))
	return err
}

func (h *hub) kill() {
	if h.process != nil {
		_, _ = h.process.Process.Kill(), h.process.Wait()
		h.process = nil
	}
}

func (h *hub) discard() {
	h.kill()
	_ = os.RemoveAll(h.dir)
}

// await returns once the hub says that so many agents are connected.
func (h *hub) await(ctx context.Context, agents int, began time.Time) (wave, error) {
	for {
		metrics, err := h.call(ctx, http.MethodGet, "/metrics", "")
		if err != nil {
			return wave{}, cmp.Or(context.Cause(ctx), err)
		}
		if numberAfter(metrics, "\nbaton_agents_connected ") == float64(agents) {
			seconds := time.Since(began).Round(100 * time.Millisecond).Seconds()
			return wave{seconds, numberAfter(metrics, "\nprocess_cpu_seconds_total "), h.peakMB()}, nil
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// peakMB returns the most memory that this process of the hub has had resident.
func (h *hub) peakMB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.process.Process.Pid))
	if err != nil {
		return maxMegabytes // what cannot be measured does not pass
	}
	return int(numberAfter(string(status), "VmHWM:") * 1024 / 1e6)
}

func numberAfter(text, label string) (number float64) {
	_, rest, _ := strings.Cut(text, label)
	_, _ = fmt.Sscan(rest, &number)
	return number
}

func (h *hub) ask(ctx context.Context, name string) error {
	answer, err := h.call(ctx, http.MethodPost, "/api/v1/tasks", fmt.Sprintf(`{"agent":%q,"task":"say your name"}`, name))
	if err == nil && !strings.Contains(answer, fmt.Sprintf(`"text":%q`, name)) {
		err = fmt.Errorf("%s answered: %.600s", name, answer)
	}
	return err
}

func (h *hub) call(ctx context.Context, method, path, body string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, h.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + h.key}, "Content-Type": {"application/json"}}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	return string(answer), err
}
