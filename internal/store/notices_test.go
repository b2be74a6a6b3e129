package store

import (
	"testing"
	"time"

	"github.com/baton/baton/internal/testenv"
)

func TestNoticesReachOtherHubsAndSurviveALostConnection(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	var hubs [2]*Store
	for i := range hubs {
		var err error
		if hubs[i], err = Open(t.Context(), "", database); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = hubs[i].Close() })
	}
	heard := make(chan string, 10_000)
	defer hubs[1].Subscribe("wanted", func(key string) { heard <- key })()
	// Notices from before a listener connects are lost, so act is repeated.
	expect := func(want string, act func() error) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
			if err := act(); err != nil {
				t.Fatal(err)
			}
			select {
			case key := <-heard:
				switch key {
				case "unwanted":
					t.Fatal("a notice on another topic was heard")
				case want:
					return
				}
			case <-time.After(time.Second):
			}
		}
		t.Fatalf("%q was never heard", want)
	}
	expect("a key", func() error {
		_ = hubs[0].Announce(t.Context(), "other", "unwanted")
		return hubs[0].Announce(t.Context(), "wanted", "a key")
	})
	expect(Anything, func() error {
		return hubs[0].run(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'LISTEN baton' OR query = '-- ping'`)
	})
	expect("committed", func() error {
		return hubs[0].write(t.Context(), func(q querier) error { return hubs[0].announce(q, "wanted", "committed") })
	})
}
