package chaos

import (
	"fmt"
	"maps"
	"testing"
)

// draws takes all faults of a plan, each as the one beside a fault that has the busy parts.
// It returns each fault's first random number, by its kind and round.
func draws(t *testing.T, seed uint64, busy part) map[string]uint64 {
	t.Helper()
	faults := newPlan(kinds, seed, 2*len(kinds)+5)
	drawn := map[string]uint64{}
	for {
		fault, found := faults.take(busy)
		if found && fault.parts.has(busy) {
			t.Fatalf("%s shares a part with the fault in progress", fault.name)
		}
		if !found {
			fault, found = faults.take(0)
		}
		if !found {
			return drawn
		}
		key := fmt.Sprint(fault.name, " in round ", len(drawn)/len(kinds))
		if _, repeated := drawn[key]; repeated {
			t.Fatalf("%s came twice", key)
		}
		drawn[key] = fault.random.Uint64()
	}
}

func TestASeedGivesTheSameFaultsWhateverTheyOverlap(t *testing.T) {
	alone := draws(t, 1, 0)
	if len(alone) != 2*len(kinds)+5 {
		t.Errorf("got %d faults", len(alone))
	}
	if !maps.Equal(alone, draws(t, 1, quorum)) {
		t.Error("the faults depend on which had to wait")
	}
	if maps.Equal(alone, draws(t, 2, 0)) {
		t.Error("two seeds give the same faults")
	}
}
