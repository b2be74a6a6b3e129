package condition

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// token splits CEL finely enough to tell a word from a comment or a string.
var token = regexp.MustCompile(`(?s)//[^\n]*` +
	`|[bB]?[rR](?:""".*?"""|'''.*?'''|"[^"]*"|'[^']*')` +
	`|[bB]?(?:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*')` +
	"|`[^`]*`" + `|\w+|\S`)

// parse reads CEL with the infix "contains". CEL's parser is shown "in", which
// binds just as tightly, and those calls are renamed afterwards.
func (l *Language) parse(source string) (*cel.Ast, error) {
	const word, standIn = "contains", "in      "
	masked := []byte(source)
	infix := map[int32]bool{}
	previous := ""
	for _, span := range token.FindAllStringIndex(source, -1) {
		text := source[span[0]:span[1]]
		if text == word && previous != "." {
			copy(masked[span[0]:], standIn)
			infix[int32(utf8.RuneCountInString(source[:span[0]]))] = true
		}
		if !strings.HasPrefix(text, "//") {
			previous = text
		}
	}
	parsed, issues := l.env.Parse(string(masked))
	if issues.Err() != nil {
		return nil, l.describe(issues)
	}
	tree := parsed.NativeRep()
	eachCall(tree.Expr(), func(e ast.Expr, call ast.CallExpr) {
		if at, ok := tree.SourceInfo().GetOffsetRange(e.ID()); ok && call.FunctionName() == operators.In && infix[at.Start] {
			delete(infix, at.Start)
			rename(e, containsFunction)
		}
	})
	if len(infix) > 0 {
		return nil, errors.New("\"contains\" must stand between two values, as in text contains 'refund'")
	}
	return parsed, nil
}

func rename(call ast.Expr, function string) {
	call.SetKindCase(ast.NewExprFactory().NewCall(call.ID(), function, call.AsCall().Args()...))
}
