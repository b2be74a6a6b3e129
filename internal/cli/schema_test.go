package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"

	"github.com/baton/baton"
)

var writeSchema = flag.Bool("write-schema", false, "write "+schemaFile+" afresh")

func TestTheSchemaMatchesTheConfigTypes(t *testing.T) {
	var want bytes.Buffer
	enc := json.NewEncoder(&want)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(generateSchema(t))
	if *writeSchema {
		err = errors.Join(err, os.WriteFile(schemaFile, want.Bytes(), 0o644))
	} else if !bytes.Equal(configSchema, want.Bytes()) {
		t.Errorf("%s is out of date: run `go generate ./internal/cli`", schemaFile)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func schemaValidator(t *testing.T) func(config string) error {
	var s jsonschema.Schema
	if err := json.Unmarshal(configSchema, &s); err != nil {
		t.Fatal(err)
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(config string) error {
		var value any
		if err := yaml.Unmarshal([]byte(config), &value); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(value)
	}
}

func loads(t *testing.T, config string) bool {
	path := filepath.Join(t.TempDir(), defaultConfig)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := baton.LoadConfig(path)
	return err == nil
}

func TestEveryConfigInTheDocsFitsTheSchema(t *testing.T) {
	t.Setenv("BATON_WEBHOOK_SECRET", "secret")
	starting := string(startingConfig)
	configs := []string{starting, regexp.MustCompile(`(?m)^( *)# ( *(- )?[a-z_]+:( |$))`).ReplaceAllString(starting, "$1$2")}
	for _, pattern := range []string{"*.md", "docs/*.md", "deploy/config/*.yaml", "examples/*/*.yaml"} {
		paths, _ := filepath.Glob("../../" + pattern)
		for _, path := range paths {
			text := textOf(t, path)
			if filepath.Ext(path) == ".yaml" {
				text = "```yaml\n" + text + "```"
			}
			for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1) {
				// The other blocks are policies and plans.
				if loads(t, block[1]) {
					configs = append(configs, block[1])
				}
			}
		}
	}
	if len(configs) < 12 {
		t.Errorf("only %d configs were found", len(configs))
	}
	validate := schemaValidator(t)
	for _, config := range configs {
		if err := validate(config); err != nil {
			t.Errorf("%v\n%s", err, config)
		}
	}
}

func TestTheSchemaTakesShorthandsAndFindsMistakes(t *testing.T) {
	validate := schemaValidator(t)
	for right, wrong := range map[string]string{
		`listen: ":7420"`:                                  `listen: 7420`,
		`retry: true`:                                      `retries: true`,
		`shadow: false`:                                    `shadow: maybe`,
		`refresh: 1h30m`:                                   `refresh: 90`,
		`retention: 30d`:                                   `retention: a month`,
		`encoder: lexical`:                                 `encoder: {precision: fp16}`,
		`routing:`:                                         `routing: {precision: 95}`,
		`breaker: {failures: 3}`:                           `breaker: {failures: -1}`,
		`internal_roles: agent`:                            `internal_roles: [agents]`,
		`log: {level: warn, format: json}`:                 `log: {level: verbose}`,
		`database: postgresql://db/baton`:                  `database: mysql://db/baton`,
		`agents: http://a`:                                 `agents: [{name: writer}]`,
		`agents: [{url: a, deny: salary}]`:                 `agents: [{url: a, dney: [salary]}]`,
		`agents: [{url: a, protocol: 1.0}]`:                `agents: [{url: a, visibility: hidden}]`,
		`agents: [{url: a, skills: {x: {score: 1}}}]`:      `agents: [{url: a, skills: {x: {example: y}}}]`,
		`oidc: {issuer: "https://id.test", audience: hub}`: `oidc: {issuer: "https://id.test"}`,
	} {
		if err := validate(right); err != nil || !loads(t, right) {
			t.Errorf("%s is refused: %v", right, err)
		}
		if validate(wrong) == nil {
			t.Errorf("%s is accepted", wrong)
		}
	}
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
