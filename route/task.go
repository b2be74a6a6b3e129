package route

import (
	"fmt"
	"strings"

	"github.com/baton/baton/internal/lexical"
)

const (
	// maxTextBytes is how much of any one text is read.
	maxTextBytes = 8 << 10
	// An instruction is at most maxInstructionBytes long, and its material at
	// least minPayloadBytes.
	maxInstructionBytes = 200
	minPayloadBytes     = 24
)

// clip trims text and keeps the start and end of a very long one, which is
// where people say what they want.
func clip(text string) string {
	text = strings.TrimSpace(text)
	if len(text) <= maxTextBytes {
		return text
	}
	const tail = maxTextBytes / 4
	return strings.ToValidUTF8(text[:maxTextBytes-tail-1]+" "+text[len(text)-tail:], "")
}

// TaskTexts returns the texts whose vectors [TaskVector] needs. For most tasks
// that is the task alone. One that carries material, as in "Translate this: …",
// also has its instruction encoded apart, or the material's topic would decide.
func TaskTexts(task string) []string {
	if strings.TrimSpace(task) == "" {
		return nil
	}
	if instruction := instructionOf(clip(task)); instruction != "" {
		return []string{task, instruction}
	}
	return []string{task}
}

// TaskVector returns the [Query.Vector] of a task, given the vectors of its
// [TaskTexts], or nil if v lacks the task's own.
func TaskVector(task string, v Vectors) []float32 {
	whole := v[task]
	instruction := v[instructionOf(clip(task))]
	if len(whole) == 0 || len(instruction) != len(whole) {
		return whole
	}
	sum := normalize(append([]float32(nil), instruction...))
	addScaled(sum, normalize(append([]float32(nil), whole...)), payloadWeight)
	return normalize(sum)
}

// instructionOf returns the part of a task that says what to do with the rest,
// or "" if it has no such shape.
func instructionOf(task string) string {
	var instruction string
	if end := payloadStart(task); end > 0 && len(task)-end >= max(minPayloadBytes, end) {
		instruction = task[:end]
	} else if start := max(strings.LastIndex(task, "\n\n"), strings.LastIndex(task, "\n\r\n")); start > maxInstructionBytes && len(task)-start <= maxInstructionBytes {
		// A request may also follow its material, as a short last paragraph.
		instruction = task[start:]
	}
	instruction = strings.TrimSpace(instruction)
	if instruction == "" || len(topicStems(lexical.Words(instruction))) == 0 {
		return ""
	}
	return instruction
}

// payloadStart finds the colon, line break or opening quote that ends a task's
// opening words. It returns 0 if there is none.
func payloadStart(task string) int {
	for i, r := range task {
		switch {
		case i > maxInstructionBytes:
			return 0
		case r == '\n' || r == '：':
			return i
		case r == ':' && i+1 < len(task) && task[i+1] <= ' ':
			return i
		case (r == '"' || r == '“') && i > 0 && (strings.HasSuffix(task, `"`) || strings.HasSuffix(task, "”")):
			return i
		}
	}
	return 0
}

// reading is a task made ready for scoring.
type reading struct {
	blank bool
	words []lexical.Word
	// terms are not yet weighted by rarity.
	terms []lexical.Term
	// vector is empty when the task is matched by words alone.
	vector packed
	tags   []string
}

func (ix *Index) read(q Query) *reading {
	r := readText(q.Text)
	r.tags = tagKeys(q.Tags)
	if vector := ix.space.place(q.Vector); vector != nil {
		r.vector = pack(vector)
	}
	return r
}

// readTask is read for a task that must have a vector if the index has them.
func (ix *Index) readTask(task string, v Vectors) (*reading, error) {
	r := ix.read(Query{Text: task, Vector: TaskVector(task, v)})
	if ix.space.width > 0 && !r.hasVector() && !r.blank {
		return nil, fmt.Errorf("no vector of %d dimensions for the task %.60q", ix.space.width, task)
	}
	return r, nil
}

func readText(text string) *reading {
	text = clip(text)
	r := &reading{blank: text == "", words: lexical.Words(text)}
	var bag lexical.Bag
	if instruction := lexical.Words(instructionOf(text)); len(instruction) > 0 {
		bag.Add(instruction, 1)
		// However long the material is, it weighs the same in all.
		bag.Add(r.words, payloadWeight*float32(len(instruction))/float32(len(r.words)))
	} else {
		bag.Add(r.words, 1)
	}
	r.terms = bag.Terms()
	return r
}

func (r *reading) hasVector() bool { return len(r.vector.values) > 0 }
