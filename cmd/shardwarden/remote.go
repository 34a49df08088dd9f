package main

import (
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
	"github.com/shardwarden/shardwarden/internal/shared/routes"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// remote holds the flags of every command that talks to a node.
type remote struct {
	Server  string        `default:"127.0.0.1:7400" help:"HTTP address of any node, or several with commas. Start it with https:// for TLS." placeholder:"HOST:PORT"`
	Timeout time.Duration `default:"30s"            help:"How long to wait for the node."`
	output

	Token          string `group:"Access" help:"The token to authenticate with. Other users can see a command line, so prefer the variable or --token-file." placeholder:"TOKEN"`
	TokenFile      string `group:"Access" help:"File that holds the token. It is used if --token is not set." placeholder:"FILE"`
	CA             string `group:"Access" help:"CA certificates to verify the node's certificate with. Turns TLS on." name:"ca" placeholder:"FILE"`
	ClientCert     string `group:"Access" help:"Client certificate, for a node that requires one. Turns TLS on." placeholder:"FILE"`
	ClientKey      string `group:"Access" help:"Private key of --client-cert." placeholder:"FILE"`
	AllowCleartext bool   `group:"Access" help:"Allow sending the token to another machine without TLS."`
	SecretFile     string `group:"Access" help:"File that holds the cluster secret. If no token is set, the command authenticates with it, as an admin." placeholder:"FILE"`
	UseSecret      bool   `group:"Access" help:"Authenticate with --secret-file even if a token is set."`
}

// Validate is called by kong.
func (r *remote) Validate() error {
	switch {
	case len(r.servers()) == 0:
		// An unset variable in a script must not mean the default node.
		return errors.New("--server must not be empty")
	case r.Timeout <= 0:
		return errors.New("--timeout must be positive")
	default:
		return nil
	}
}

// credentials returns a token and any certificates, or else the cluster secret.
func (r *remote) credentials() (credentials httpclient.Credentials, err error) {
	if r.UseSecret && r.SecretFile == "" {
		return credentials, errors.New("--use-secret needs --secret-file")
	}
	hasToken := r.Token != "" || r.TokenFile != ""
	if r.SecretFile != "" && (r.UseSecret || !hasToken) {
		keyring, err := secret.Load(r.SecretFile)
		if err != nil {
			return credentials, err
		}
		return httpclient.Credentials{TLS: keyring.Config()}, nil
	}
	token := r.Token
	if token == "" {
		if err := readSecret(r.TokenFile, &token); err != nil {
			return credentials, err
		}
	}
	credentials = httpclient.Credentials{Token: strings.TrimSpace(token), AllowCleartext: r.AllowCleartext}
	files := certs.Files{Cert: r.ClientCert, Key: r.ClientKey, CA: r.CA}
	if files != (certs.Files{}) {
		credentials.TLS, err = files.Client()
	}
	return credentials.For(r.servers()...), err
}

// invoke sends request to the route of its type. With --json, it prints the reply as it came.
func (r *remote) invoke(ctx context.Context, request, reply proto.Message) error {
	return r.post(ctx, routes.Path(request), wirejson.Request(request), reply)
}

// invokeSilently is invoke for a command that prints its own JSON.
func (r *remote) invokeSilently(ctx context.Context, request, reply proto.Message) error {
	silent := *r
	silent.JSON = false
	return silent.invoke(ctx, request, reply)
}

// post is invoke for a body that is already encoded.
func (r *remote) post(ctx context.Context, path string, body []byte, reply proto.Message) error {
	answer, err := r.fetch(ctx, http.MethodPost, path, body)
	if err != nil {
		return err
	}
	if err := httpclient.DecodeReply(answer, reply); err != nil {
		return err
	}
	if r.JSON {
		return printJSON(answer)
	}
	return nil
}

// fetch makes one HTTP request, and returns the body of the reply.
func (r *remote) fetch(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	credentials, err := r.credentials()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var answer []byte
	err = r.onFirstNode(ctx, credentials, func(server string) (err error) {
		answer, err = credentials.Do(ctx, method, server, path, body)
		return err
	})
	failure, _ := errors.AsType[*api.Error](err)
	if failure.GetCode() == api.CodeUnauthenticated && credentials == (httpclient.Credentials{}) {
		failure.Message = "this cluster needs a token: set SHARDWARDEN_TOKEN, or pass --token-file or --config"
	}
	return answer, err
}
