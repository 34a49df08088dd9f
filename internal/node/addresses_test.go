package node

import "testing"

// Nothing is bound here.
func TestAnyAddressButLoopbackNeedsASecret(t *testing.T) {
	for _, c := range []struct {
		config  Config
		allowed bool
	}{
		{Config{Listen: "127.0.0.1:7400"}, true},
		{Config{Listen: "[::1]:7400"}, true},
		{Config{Listen: ":7400"}, false},
		{Config{Listen: "0.0.0.0:7400"}, false},
		{Config{Listen: "0.0.0.0:7400", SecretFile: "cluster.secret"}, true},
		{Config{Listen: "0.0.0.0:7400", Insecure: true}, true},
	} {
		for which := range routePort + 1 {
			if _, err := c.config.listenAddress(which); (err == nil) != c.allowed {
				t.Errorf("%s of %+v: %v", portFlags[which], c.config, err)
			}
		}
	}
}
