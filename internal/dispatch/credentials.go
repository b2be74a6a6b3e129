package dispatch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/net/http/httpguts"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Credentials say where the secrets for one agent are kept. They hold no
// secret themselves, so they can be stored and shown.
type Credentials struct {
	// BearerEnv or BearerFile holds a token for the Authorization header.
	BearerEnv  string `json:"bearer_env,omitempty" yaml:"bearer_env,omitempty"`
	BearerFile string `json:"bearer_file,omitempty" yaml:"bearer_file,omitempty"`
	// APIKeyHeader is the header that carries the key in APIKeyEnv or APIKeyFile.
	APIKeyHeader string `json:"api_key_header,omitempty" yaml:"api_key_header,omitempty"`
	APIKeyEnv    string `json:"api_key_env,omitempty" yaml:"api_key_env,omitempty"`
	APIKeyFile   string `json:"api_key_file,omitempty" yaml:"api_key_file,omitempty"`
	// OAuth fetches the bearer token with the client credentials grant.
	OAuth *OAuth `json:"oauth,omitempty" yaml:"oauth,omitempty"`
	// CertFile and KeyFile hold a PEM client certificate and its key.
	CertFile string `json:"cert_file,omitempty" yaml:"cert_file,omitempty"`
	KeyFile  string `json:"key_file,omitempty" yaml:"key_file,omitempty"`
	// CAFile holds PEM roots to trust beside the system's.
	CAFile string `json:"ca_file,omitempty" yaml:"ca_file,omitempty"`
	// ForwardUserToken sends [Request.UserToken], when there is one, as the
	// bearer token.
	ForwardUserToken bool `json:"forward_user_token,omitempty" yaml:"forward_user_token,omitempty"`
}

// keyring resolves one agent's credentials.
type keyring struct {
	bearer, apiKey *source
	apiKeyHeader   string
	oauth          *tokenSource
	forward        bool
}

func newKeyring(c Credentials, n *network) (*keyring, error) {
	k := &keyring{
		bearer:       newSource("bearer", c.BearerEnv, c.BearerFile),
		apiKey:       newSource("api_key", c.APIKeyEnv, c.APIKeyFile),
		apiKeyHeader: http.CanonicalHeaderKey(c.APIKeyHeader),
		forward:      c.ForwardUserToken,
	}
	switch {
	case k.bearer != nil && c.OAuth != nil:
		return nil, errors.New("auth: set either a bearer token or oauth, not both")
	case (k.apiKey == nil) != (c.APIKeyHeader == ""):
		return nil, errors.New("auth: an API key needs api_key_header and one of api_key_env and api_key_file")
	case k.apiKey != nil && !httpguts.ValidHeaderFieldName(c.APIKeyHeader):
		return nil, fmt.Errorf("auth: api_key_header %q is not a header name", c.APIKeyHeader)
	case k.apiKeyHeader == "Authorization" && (k.bearer != nil || c.OAuth != nil):
		return nil, errors.New("auth: the API key and the bearer token cannot both use the Authorization header")
	}
	for _, s := range []*source{k.bearer, k.apiKey} {
		if _, err := s.token(); err != nil {
			return nil, err
		}
	}
	var err error
	if c.OAuth != nil {
		k.oauth, err = newTokenSource(*c.OAuth, n)
	}
	return k, err
}

// access is the secrets of one call.
type access struct {
	bearer, apiKeyHeader, apiKey string
	// delegation travels in the message, and is here to be scrubbed.
	delegation string
}

func (k *keyring) access(ctx context.Context, userToken string) (access, *Error) {
	a := access{apiKeyHeader: k.apiKeyHeader}
	var err error
	if a.apiKey, err = k.apiKey.token(); err != nil {
		return a, noCredentials(err)
	}
	switch {
	case k.forward && userToken != "":
		if a.bearer = userToken; !isToken(userToken) {
			err = errors.New("the caller's token for the agent must be one line of printable ASCII")
		}
	case k.oauth != nil:
		a.bearer, err = k.oauth.token(ctx)
	default:
		a.bearer, err = k.bearer.token()
		// People copy the header's whole value.
		a.bearer = strings.TrimPrefix(a.bearer, "Bearer ")
	}
	if err != nil {
		return a, noCredentials(err)
	}
	return a, nil
}

func noCredentials(err error) *Error {
	return &Error{Outcome: NotDelivered, Code: CodeCredentials, Message: err.Error(), Cause: err}
}

func (a access) sign(h http.Header) {
	if a.apiKey != "" {
		h[a.apiKeyHeader] = []string{a.apiKey}
	}
	if a.bearer != "" {
		h["Authorization"] = []string{"Bearer " + a.bearer}
	}
}

// scrub removes the call's secrets from text.
func (a access) scrub(text string) string {
	for _, secret := range []string{a.bearer, a.apiKey, a.delegation} {
		if secret != "" {
			text = strings.NewReplacer(
				secret, "[redacted]",
				url.QueryEscape(secret), "[redacted]",
				strings.ReplaceAll(secret, "/", `\/`), "[redacted]",
			).Replace(text)
		}
	}
	return text
}

// quote makes another party's text fit for an error: no secrets, no control
// characters, one short line.
func (a access) quote(text string) string {
	const most = 500
	var line []rune
	for _, r := range a.scrub(text) {
		switch {
		case len(line) >= most:
			return string(line) + "..."
		case unicode.IsGraphic(r) && !unicode.IsSpace(r):
			line = append(line, r)
		case len(line) > 0 && line[len(line)-1] != ' ':
			line = append(line, ' ')
		}
	}
	return strings.TrimSpace(string(line))
}

func isToken(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

// source is a secret in the environment or in a file. A nil source is empty.
type source struct {
	// setting is the stem of the config keys, such as "bearer".
	setting   string
	env, path string

	mu    sync.Mutex
	info  os.FileInfo
	value string
}

// usualVariable matches the names that are safe to repeat in an error. Anything
// else may be the secret itself, put where its variable's name belongs.
var usualVariable = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*|[a-z_]+)$`)

func newSource(setting, env, path string) *source {
	if env == "" && path == "" {
		return nil
	}
	return &source{setting: setting, env: env, path: path}
}

// token reads a secret that has to fit in a header.
func (s *source) token() (string, error) {
	value, err := s.read()
	if err == nil && !isToken(value) {
		return "", fmt.Errorf("auth: the %s secret in %s must be one line of printable ASCII", s.setting, s.env+s.path)
	}
	return value, err
}

func (s *source) read() (string, error) {
	switch {
	case s == nil:
		return "", nil
	case s.env != "" && s.path != "":
		return "", fmt.Errorf("auth: set either %[1]s_env or %[1]s_file, not both", s.setting)
	case s.env == "":
		value, err := s.readFile()
		if err != nil {
			return "", fmt.Errorf("auth: %s_file: %w", s.setting, err)
		}
		return value, nil
	}
	value := strings.TrimSpace(os.Getenv(s.env))
	if value == "" && !usualVariable.MatchString(s.env) {
		return "", fmt.Errorf("auth: %s_env names no environment variable that is set: give the variable's name, with no $, and not the secret", s.setting)
	}
	if value == "" {
		return "", fmt.Errorf("auth: %s_env names the environment variable %s, which is not set where the hub runs", s.setting, s.env)
	}
	return value, nil
}

// readFile reads the file if it has changed.
func (s *source) readFile() (string, error) {
	const maxSize = 1 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(s.path)
	switch {
	case err != nil:
		return "", err
	case s.info != nil && os.SameFile(info, s.info) && info.ModTime().Equal(s.info.ModTime()) && info.Size() == s.info.Size():
		return s.value, nil
	case !info.Mode().IsRegular() || info.Size() > maxSize:
		return "", fmt.Errorf("%s is not a regular file of at most 1 MiB", s.path)
	}
	content, err := os.ReadFile(s.path)
	if err != nil {
		return "", err
	}
	// Windows tools save with a byte order mark, often as UTF-16.
	content, err = io.ReadAll(transform.NewReader(bytes.NewReader(content), encoding.BOMOverride(transform.Nop)))
	value := string(bytes.TrimSpace(content))
	if err != nil || value == "" {
		return "", fmt.Errorf("%s holds no text", s.path)
	}
	s.info, s.value = info, value
	return value, nil
}
