package access_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/internal/auth/access"
)

func TestATokenMaySendOneSecondsWorthAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rates := &access.TokenRates{PerSecond: 2}
		for i, want := range []time.Duration{0, 0, 500 * time.Millisecond, 500 * time.Millisecond} {
			if got := rates.Take("a"); got != want {
				t.Errorf("request %d must wait %v, want %v", i, got, want)
			}
		}
		time.Sleep(500 * time.Millisecond)
		if rates.Take("a") != 0 || rates.Take("b") != 0 {
			t.Error("a token that has waited, or another token, is refused")
		}
		unlimited := &access.TokenRates{PerSecond: -1}
		for range 10 {
			if rates.Take("") != 0 || unlimited.Take("a") != 0 {
				t.Fatal("a caller without a limit is refused")
			}
		}
	})
}

// Each of 200 players makes a call in every frame, and no two calls share a request.
func TestBusyShardsStayFarBelowTheDefaultRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const shards, players, framesPerSecond = 5, 200, 30
		rates := &access.TokenRates{PerSecond: access.DefaultTokenRate}
		for frame := range 5 * framesPerSecond {
			for range shards * players {
				if rates.Take("shared") != 0 {
					t.Fatalf("refused in frame %d", frame)
				}
			}
			time.Sleep(time.Second / framesPerSecond)
		}
	})
}

func BenchmarkTokenRate(b *testing.B) {
	rates := &access.TokenRates{PerSecond: 1 << 30}
	b.ReportAllocs()
	for b.Loop() {
		rates.Take("5d41402abc4b")
	}
}
