package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Every command line in the docs must name a command, and flags, that exist.
func TestEveryCommandInTheDocsExists(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	line := regexp.MustCompile("(?m)(?:`|^(?:\\$ )?)baton ([a-z][^`\n|>#]*)")
	quoted := regexp.MustCompile(`"[^"]*"|'[^']*'`)
	fenced := regexp.MustCompile("(?s)```(?:sh|console)\n.*?```|`baton [^`]*`")
	root, checked := new(app).root(), 0
	root.InitDefaultCompletionCmd()
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range line.FindAllStringSubmatch(strings.Join(fenced.FindAllString(string(text), -1), "\n"), -1) {
			checked++
			words := strings.Fields(quoted.ReplaceAllString(match[1], "TEXT"))
			cmd, rest, err := root.Find(words)
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
				t.Errorf("%s: there is no command for `baton %s`", page, match[1])
				continue
			}
			for _, word := range rest {
				name, isFlag := strings.CutPrefix(strings.Trim(word, "[],."), "--")
				if name, _, _ = strings.Cut(name, "="); isFlag && name != "help" && cmd.Flag(name) == nil {
					t.Errorf("%s: `%s` has no flag --%s", page, cmd.CommandPath(), name)
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d command lines were found", checked)
	}
}
