package plain

import (
	"strconv"
	"strings"
)

// Suggest says which of the choices was probably meant by a mistyped word or,
// if none is near, lists the first of them.
func Suggest(word string, choices []string) string {
	const listed, longest = 24, 200
	best, limit := "", min(3, len(word)/2)+1
	for _, choice := range choices {
		if len(word) > longest || len(choice) > longest {
			continue
		}
		if d := distance([]rune(strings.ToLower(word)), []rune(strings.ToLower(choice))); d < limit {
			best, limit = choice, d
		}
	}
	switch {
	case best != "":
		return "did you mean " + strconv.Quote(best) + "?"
	case len(choices) > listed:
		return "the choices include " + strings.Join(choices[:listed], ", ")
	default:
		return "the choices are " + strings.Join(choices, ", ")
	}
}

// distance is the number of single-letter edits between a and b.
func distance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
