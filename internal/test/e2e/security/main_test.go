package security

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// Most of these tests wait for a deadline, an expiry or a process, so more can run
// at once than there are cores. -parallel still overrides this.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	m.Run()
}
