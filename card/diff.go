package card

import (
	"fmt"
	"slices"
)

// Diff says what changed between two revisions of a card, a line for each
// change, with what affects where tasks go first. Text from the cards is quoted
// whole, since a reviewer must see all of it. Raw and Warnings are not compared.
func Diff(old, new Card) []string {
	var d diff
	d.text("name", old.Name, new.Name)
	d.interfaces(old, new)
	d.list("security", old.Security, new.Security)
	d.skills(old.Skills, new.Skills)
	d.text("description", old.Description, new.Description)
	d.text("version", old.Version, new.Version)
	if old.Streaming != new.Streaming {
		d.add("streaming changed from %t to %t", old.Streaming, new.Streaming)
	}
	d.list("extension", describeExtensions(old), describeExtensions(new))
	d.list("input mode", old.InputModes, new.InputModes)
	d.list("output mode", old.OutputModes, new.OutputModes)
	d.text("confidence model", old.SelfAssessment.ConfidenceModel, new.SelfAssessment.ConfidenceModel)
	d.list("caveat", old.SelfAssessment.Caveats(), new.SelfAssessment.Caveats())
	return d
}

type diff []string

func (d *diff) add(format string, args ...any) { *d = append(*d, fmt.Sprintf(format, args...)) }

func (d *diff) text(what, old, new string) {
	switch old {
	case new:
	case "":
		d.add("%s added: %q", what, new)
	default:
		d.add("%s changed from %q to %q", what, old, new)
	}
}

func (d *diff) list(what string, old, new []string) {
	for _, entry := range missingFrom(new, old) {
		d.add("%s removed: %q", what, entry)
	}
	for _, entry := range missingFrom(old, new) {
		d.add("%s added: %q", what, entry)
	}
}

func missingFrom(list, entries []string) []string {
	present := make(map[string]bool, len(list))
	for _, entry := range list {
		present[entry] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return present[entry] })
}

func (d *diff) interfaces(old, new Card) {
	before := len(*d)
	d.list("interface", describeInterfaces(old), describeInterfaces(new))
	if len(*d) == before && !slices.Equal(old.Interfaces, new.Interfaces) {
		d.add("interfaces changed in their order, query or credentials")
	}
}

func (d *diff) skills(old, new []Skill) {
	for _, s := range old {
		if _, kept := (Card{Skills: new}).Skill(s.ID); !kept {
			d.add("skill %q removed", s.ID)
		}
	}
	for _, s := range new {
		was, known := Card{Skills: old}.Skill(s.ID)
		what := fmt.Sprintf("skill %q", s.ID)
		if !known {
			d.add("%s added", what)
		}
		d.text(what+": name", was.Name, s.Name)
		d.text(what+": description", was.Description, s.Description)
		d.list(what+": tag", was.Tags, s.Tags)
		d.list(what+": example", was.Examples, s.Examples)
		d.list(what+": input mode", was.InputModes, s.InputModes)
		d.list(what+": output mode", was.OutputModes, s.OutputModes)
	}
}

func describeInterfaces(c Card) []string {
	var lines []string
	for _, i := range c.Interfaces {
		address := "an invalid address"
		if u, err := parseAddress(i.URL); err == nil {
			address = display(u)
		}
		line := fmt.Sprintf("%s %s at %s", i.Binding, i.Protocol, address)
		if i.Tenant != "" {
			line += " for tenant " + i.Tenant
		}
		lines = append(lines, line)
	}
	return lines
}

func describeExtensions(c Card) []string {
	var lines []string
	for _, e := range c.Extensions {
		line := e.URI
		if e.Required {
			line += " (required)"
		}
		for _, detail := range []string{e.Description, string(e.Params)} {
			if detail != "" {
				line += " " + detail
			}
		}
		lines = append(lines, line)
	}
	return lines
}
