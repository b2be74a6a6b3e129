package bert

import (
	"encoding/json"
	"fmt"
)

// Config is a model's shape, as its config.json gives it.
type Config struct {
	Type         string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionType string  `json:"position_embedding_type"`
	Vocabulary   int     `json:"vocab_size"`
	Positions    int     `json:"max_position_embeddings"`
	TokenTypes   int     `json:"type_vocab_size"`
	Hidden       int     `json:"hidden_size"`
	Intermediate int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Epsilon      float32 `json:"layer_norm_eps"`
}

// ParseConfig reads a config.json and checks that this package can run it.
func ParseConfig(data []byte) (Config, error) {
	c := Config{Type: "bert", Activation: "gelu", PositionType: "absolute", TokenTypes: 2, Epsilon: 1e-12}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, err
	}
	for _, f := range []struct{ name, got, want string }{
		{"model_type", c.Type, "bert"},
		{"hidden_act", c.Activation, "gelu"},
		{"position_embedding_type", c.PositionType, "absolute"},
	} {
		if f.got != f.want {
			return c, fmt.Errorf("%s is %q, and baton runs only %q: serve this model from an embeddings endpoint instead", f.name, f.got, f.want)
		}
	}
	for _, f := range []struct {
		name           string
		got, low, high int
	}{
		{"vocab_size", c.Vocabulary, 1, 1 << 22},
		{"max_position_embeddings", c.Positions, 8, 1 << 17},
		{"type_vocab_size", c.TokenTypes, 1, 1 << 10},
		{"hidden_size", c.Hidden, 1, 1 << 13},
		{"intermediate_size", c.Intermediate, 1, 1 << 15},
		{"num_hidden_layers", c.Layers, 1, 1 << 7},
		{"num_attention_heads", c.Heads, 1, c.Hidden},
	} {
		if f.got < f.low || f.got > f.high {
			return c, fmt.Errorf("%s is %d, but must be from %d to %d", f.name, f.got, f.low, f.high)
		}
	}
	if c.Hidden%c.Heads != 0 {
		return c, fmt.Errorf("hidden_size %d is not a multiple of num_attention_heads %d", c.Hidden, c.Heads)
	}
	if c.Epsilon <= 0 {
		return c, fmt.Errorf("layer_norm_eps is %v, but must be positive", c.Epsilon)
	}
	return c, nil
}
