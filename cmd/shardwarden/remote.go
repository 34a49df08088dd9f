package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/certs"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// remote is the flags of every command that talks to a node.
type remote struct {
	Server  string        `default:"127.0.0.1:7400" help:"HTTP address of any node. Start it with https:// for TLS." placeholder:"HOST:PORT"`
	Timeout time.Duration `default:"30s"            help:"How long to wait for it."`
	output

	Token          string `group:"Access" help:"A token. Other users can see a command line, so prefer the variable, or a file." placeholder:"TOKEN"`
	TokenFile      string `group:"Access" help:"File that holds a token, if --token gives none." placeholder:"FILE"`
	CA             string `group:"Access" help:"Certificates to trust. Turns TLS on." name:"ca" placeholder:"FILE"`
	ClientCert     string `group:"Access" help:"Certificate for a node that asks for one. Turns TLS on." placeholder:"FILE"`
	ClientKey      string `group:"Access" help:"Its key." placeholder:"FILE"`
	AllowCleartext bool   `group:"Access" help:"Send the token to another machine without TLS."`
	SecretFile     string `group:"Access" help:"The cluster secret. Without a token, it is shown instead and counts as an admin's." placeholder:"FILE"`
	UseSecret      bool   `group:"Access" help:"Show the secret even if a token is set."`
}

// Validate is called by kong.
func (r *remote) Validate() error {
	switch {
	case strings.TrimSpace(r.Server) == "":
		// An unset variable in a script must not mean the default node.
		return errors.New("--server must not be empty")
	case r.Timeout <= 0:
		return errors.New("--timeout must be positive")
	default:
		return nil
	}
}

func (r *remote) credentials() (credentials httpclient.Credentials, err error) {
	if r.UseSecret && r.SecretFile == "" {
		return credentials, errors.New("--use-secret needs --secret-file")
	}
	if r.SecretFile != "" && (r.UseSecret || cmp.Or(r.Token, r.TokenFile) == "") {
		keyring, err := secret.Load(r.SecretFile)
		if err == nil {
			credentials.TLS = keyring.Config()
		}
		return credentials, err
	}
	if credentials.Token = r.Token; r.Token == "" {
		err = readSecret(r.TokenFile, &credentials.Token)
	}
	credentials.Token, credentials.AllowCleartext = strings.TrimSpace(credentials.Token), r.AllowCleartext
	if files := (certs.Files{Cert: r.ClientCert, Key: r.ClientKey, CA: r.CA}); err == nil && files != (certs.Files{}) {
		credentials.TLS, err = files.Client()
	}
	return credentials.For(r.Server), err
}

// call posts request, and with --json prints the reply as it came.
func (r *remote) call(ctx context.Context, path string, request, reply proto.Message) error {
	return r.post(ctx, path, wirejson.Request(request), reply)
}

func (r *remote) post(ctx context.Context, path string, body []byte, reply proto.Message) error {
	answer, err := r.fetch(ctx, http.MethodPost, path, body)
	if err == nil {
		err = httpclient.DecodeReply(answer, reply)
	}
	if err == nil && r.JSON {
		err = printJSON(answer)
	}
	return err
}

func (r *remote) fetch(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	credentials, err := r.credentials()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	answer, err := credentials.Do(ctx, method, r.Server, path, body)
	failure, _ := errors.AsType[*api.Error](err)
	if failure.GetCode() == api.CodeUnauthenticated && credentials == (httpclient.Credentials{}) {
		failure.Message = "this cluster needs a token: set SHARDWARDEN_TOKEN, or pass --token-file or --config"
	}
	return answer, err
}
