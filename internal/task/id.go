package task

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"time"
)

// idDigits leaves out the letters that are easily misread.
const idDigits = "0123456789abcdefghjkmnpqrstvwxyz"

// newID returns 20 characters that sort by time, which keeps an index's new
// rows together on few pages.
func newID(now time.Time) string {
	var id [20]byte
	_, _ = rand.Read(id[9:]) // never fails
	for i, ms := 8, now.UnixMilli(); i >= 0; i, ms = i-1, ms>>5 {
		id[i] = byte(ms)
	}
	for i, b := range id {
		id[i] = idDigits[b%32]
	}
	return string(id[:])
}

// sign returns a digest that only hubs on this database can make. The purpose
// keeps one kind from standing in for another.
func (e *Engine) sign(purpose string, content []byte) string {
	mac := hmac.New(sha256.New, e.cfg.Store.Secret())
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(content)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}
