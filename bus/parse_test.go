package bus

import (
	"encoding/json"
	"errors"
	"testing"
)

func TestHostsOf(t *testing.T) {
	for list, wanted := range map[string]string{
		"a:1, b": "a:1, b", "user:secret@a:1": "a:1", "nats://user:se%2Ccret@a:1,tls://token@[::1]:2,": "a:1, [::1]:2",
	} {
		if hosts, err := hostsOf(list); hosts != wanted || err != nil {
			t.Errorf("%q gives %q, %v", list, hosts, err)
		}
	}
	for _, list := range []string{
		"", " , ", "http://a", "nats://", "nats://:4222", "nats://user:secret", "nats://user:se%cret@a", "nats://user:se cret@a",
		"nats://user:12/secret@a", "nats://user:12#secret@a", "nats://user:12?secret@a", "nats://secret,token@a", "nats://user:secret@a:port",
	} {
		if hosts, err := hostsOf(list); !errors.Is(err, errBadURL) {
			t.Errorf("%q gives %q, %v", list, hosts, err)
		}
	}
}

// Whatever is heard as an event can be sent again, and then means the same.
func FuzzDecodeEvent(f *testing.F) {
	f.Add("shardwarden.events.disconnect", []byte(`{"node":"n1","shard":"eu","identity":"p1","transfer":true}`))
	f.Add("shardwarden.events.move", []byte("{\"identity\":\"\xff\\ud800\",\"from_shard\":\"eu\"}"))
	f.Add("a.mission_finish", []byte(`{"all":true,"cleared":2147483647,"Kind":"move"}`))
	f.Add("", []byte("null"))
	f.Add(".", []byte(`{"cleared":1.5}`))
	f.Fuzz(func(t *testing.T, subject string, body []byte) {
		event, err := decodeEvent(subject, body)
		if err != nil {
			return
		}
		sent, err := json.Marshal(fieldsOf(&event))
		if err != nil {
			t.Fatal(err)
		}
		again, err := decodeEvent(subject, sent)
		if err != nil || again.Kind != event.Kind {
			t.Fatalf("%s is read as %+v, %v", sent, again, err)
		}
		for name, value := range fieldsOf(&again) {
			if first := fieldsOf(&event)[name]; value != first {
				t.Errorf("%s turns from %v to %v", name, first, value)
			}
		}
	})
}
