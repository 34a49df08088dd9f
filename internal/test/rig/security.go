package rig

import (
	"context"
	"net/http"
	"os"
	"path/filepath"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// Security is the cluster secret and the first admin token, as "shardwarden init" makes
// them. All nodes of a cluster share one.
type Security struct {
	SecretFile, AdminToken string
}

// NewSecurity writes a new secret into dir.
func NewSecurity(dir string) (Security, error) {
	s := Security{SecretFile: filepath.Join(dir, "cluster.secret"), AdminToken: access.NewToken()}
	return s, os.WriteFile(s.SecretFile, []byte(secret.New()+"\n"), 0o600)
}

// Secure makes the node require tokens from its next start on. The methods of n then
// send the admin token.
func (n *Node) Secure(s Security) {
	n.Args = append(n.Args, "--secret-file", s.SecretFile, "--first-token-hash", access.Hash(s.AdminToken))
	n.Credentials.Token = s.AdminToken
}

// ShardToken returns a new token for a shard's name, or for a prefix and "*".
func (n *Node) ShardToken(ctx context.Context, shard string) (string, error) {
	token := access.NewToken()
	request := &api.CreateTokenRequest{Name: "shard-" + access.ID(token), Role: "shard", Shard: shard, Hash: access.Hash(token)}
	return token, Until(ctx, func() error {
		body, err := n.Credentials.Do(ctx, http.MethodPost, n.Address(), "/v1/tokens/create", wirejson.Request(request))
		if err != nil {
			return err
		}
		return httpclient.DecodeReply(body, &api.CreateTokenResponse{})
	})
}
